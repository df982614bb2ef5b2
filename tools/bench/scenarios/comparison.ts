// Scenarios that run on both the product and the peers.
import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { createTempDirectory } from "../../../tests/support/files.ts";
import {
  compareImplementations,
  compareServers,
  DOCUMENTS,
  measureRequestRate,
  printComparisonHeader,
  printComparisonRow,
  runWorkload,
  type Scenarios,
} from "../harness.ts";
import type { FanOutOptions } from "../load_generator.ts";
import { getSum, measureCpuPercent, runAtRate } from "../measure.ts";

function formatClientCount(clientCount: number): string {
  return clientCount === 1 ? "one client" : `${clientCount.toLocaleString("en")} clients`;
}

/** Prints the fan-out latency for `DOCUMENTS[size]`, and returns all results. Throws if the product loses a write. */
async function compareFanOut(size: string, options: FanOutOptions) {
  const results = await compareServers(
    DOCUMENTS[size],
    (server) => runWorkload(server, "measureFanOut", options),
  );
  const label = `rename to ${formatClientCount(options.clientCount)}, ${size} (ms)`;
  printComparisonRow(label, results, ({ latenciesMs }) => latenciesMs);
  for (const { lostCount } of results[0]) {
    assert.equal(lostCount, 0, `${lostCount} writes were not delivered`);
  }
  return results;
}

async function measureFanOut(clientCount: number): Promise<void> {
  printComparisonHeader();
  for (const size of Object.keys(DOCUMENTS)) {
    await compareFanOut(size, { clientCount, warmUpCount: 10, writeCount: 40, intervalMs: 70 });
  }
}

async function measureManyClients(): Promise<void> {
  printComparisonHeader();
  const results = await compareFanOut("small", {
    clientCount: 10_000,
    warmUpCount: 2,
    writeCount: 15,
    intervalMs: 200,
  });
  printComparisonRow("10,000 clients connecting at once (ms)", results, ({ connectMs }) => connectMs);
  printComparisonRow("memory at 10,000 clients (MB)", results, ({ memoryMb }) => memoryMb);
}

async function measureWriteBurst(): Promise<void> {
  printComparisonHeader();
  for (const [size, clientCount] of [["small", 1000], ["large", 10]] as const) {
    const results = await compareServers(
      DOCUMENTS[size],
      (server) => runWorkload(server, "measureWriteBurst", clientCount),
    );
    const label = `write burst, ${formatClientCount(clientCount)}, ${size}`;
    printComparisonRow(`${label}: CPU (% of a core)`, results, ({ cpuPercent }) => cpuPercent);
    printComparisonRow(`${label}: last write (ms)`, results, ({ lastWriteMs }) => lastWriteMs ?? []);
    printComparisonRow(
      `${label}: last writes lost`,
      results,
      ({ lastWriteMs }) => Number(lastWriteMs === null),
      getSum,
    );
  }
}

/** Measures the cost of file system events for another file in the watched directory. */
async function measureSqliteOverhead(): Promise<void> {
  printComparisonHeader();
  const results = await compareServers(DOCUMENTS.small, async ({ pid, file }) => {
    using database = new DatabaseSync(`${file}.db`);
    database.exec("pragma journal_mode = wal; pragma synchronous = off; create table thought (text)");
    const insertRow = (): void => database.exec("insert into thought values ('hm')");
    return await measureCpuPercent(pid, () => runAtRate(2000, 2000, insertRow));
  });
  printComparisonRow("CPU beside SQLite at 2,000 commits/s (% of a core)", results, (percent) => percent);
}

async function measurePolling(): Promise<void> {
  printComparisonHeader();
  for (const [size, content] of Object.entries(DOCUMENTS)) {
    for (const path of ["/snapshot.json", "/presence.json"]) {
      const results = await compareServers(content, (server) => measureRequestRate(server, path), 5);
      printComparisonRow(`\`${path}\`, ${size} (requests/s; higher is better)`, results, (rate) => rate);
    }
  }
}

/** Reads the URL from stdout directly, because `startServer` polls for it at 5 ms intervals. */
async function measureStartup(): Promise<void> {
  printComparisonHeader();
  using directory = createTempDirectory(DOCUMENTS.small);
  const results = await compareImplementations(async ([command, ...args]) => {
    const startMs = performance.now();
    await using child = new Deno.Command(command, {
      args: [...args, "--file", directory.file, "--port", "0"],
      env: { XDG_STATE_HOME: directory.dir },
      stdout: "piped",
      stderr: "null",
    }).spawn();
    const { value: output } = await child.stdout.pipeThrough(new TextDecoderStream()).getReader().read();
    const { origin, search } = new URL(/http:\S+/.exec(output!)![0]);
    await (await fetch(`${origin}/snapshot.json${search}`)).json();
    return performance.now() - startMs;
  }, 15);
  printComparisonRow("start to first response (ms)", results, (durationMs) => durationMs);
}

export const SCENARIOS: Scenarios = {
  "one-client": () => measureFanOut(1),
  "100-clients": () => measureFanOut(100),
  "10000-clients": measureManyClients,
  "write-burst": measureWriteBurst,
  "sqlite": measureSqliteOverhead,
  "polling": measurePolling,
  "startup": measureStartup,
};
