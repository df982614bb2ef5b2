// The CPU and memory usage of long-lived processes while the presence file does not change.
import { once } from "node:events";
import { createTempDirectory } from "../../../tests/support/files.ts";
import { getBuildArgv, getMemoryMb } from "../../../tests/support/process.ts";
import { delay } from "../../../tests/support/wait.ts";
import {
  BUNDLE_ARGV,
  DOCUMENTS,
  IMPLEMENTATIONS,
  PEERS_DIRECTORY,
  type Scenarios,
  spawnBackgroundProcess,
  startServer,
} from "../harness.ts";
import { formatRatio, measureCpuPercent, printHeader, printRow } from "../measure.ts";

/** V8 runs one full collection within the first 30 s, which costs more than a minute of idling. */
const WARM_UP_MS = 45_000;
const DURATION_MS = 60_000;

/** Returns the pid of each process by its row label. The first process is the baseline of the ratios. */
async function startIdleProcesses(resources: AsyncDisposableStack): Promise<Record<string, number>> {
  const createFile = (content?: object): string => resources.use(createTempDirectory(content)).file;
  const timerArgv = [...getBuildArgv(`${PEERS_DIRECTORY}/timer.js`), createFile(DOCUMENTS.small)];
  const runArgv = [...BUNDLE_ARGV, "run", "--file", createFile(), "--", "sleep", "300"];
  const pids: Record<string, number> = {
    "a 250 ms timer with one `stat`": spawnBackgroundProcess(resources, timerArgv),
    "`run`, one heartbeat a minute": spawnBackgroundProcess(resources, runArgv),
  };
  for (const [name, argv] of Object.entries(IMPLEMENTATIONS)) {
    const content = { ...DOCUMENTS.small, liveness: new Date() };
    const { pid, port, link } = resources.use(await startServer({ argv, content }));
    const client = new WebSocket(`ws://127.0.0.1:${port}/ws${new URL(link).search}`);
    resources.defer(() => client.close());
    await once(client, "message");
    pids[`${name}, one client`] = pid;
  }
  return pids;
}

/** Measures all processes concurrently, since none uses enough CPU to affect another. */
async function measureIdleUsage(): Promise<void> {
  await using resources = new AsyncDisposableStack();
  const entries = Object.entries(await startIdleProcesses(resources));
  await delay(WARM_UP_MS);
  const cpuPercents = await Promise.all(
    entries.map(([, pid]) => measureCpuPercent(pid, () => delay(DURATION_MS))),
  );
  printHeader("idle", "CPU (% of a core)", "÷ the timer", "memory (MB)");
  for (const [index, [label, pid]] of entries.entries()) {
    printRow(label, cpuPercents[index], formatRatio(cpuPercents[index], cpuPercents[0]), getMemoryMb(pid));
  }
}

export const SCENARIOS: Scenarios = { idle: measureIdleUsage };
