// The wall time of each short-lived command, from spawn to exit.
import { createTempDirectory } from "../../../tests/support/files.ts";
import { installPackage, runShell } from "../../../tests/support/package.ts";
import { getBuildArgv, ROOT } from "../../../tests/support/process.ts";
import { EXECUTABLE } from "../../build.ts";
import {
  BUNDLE_ARGV,
  captureStdout,
  DOCUMENTS,
  PEERS_DIRECTORY,
  type Scenarios,
  spawnBackgroundProcess,
} from "../harness.ts";
import { formatRatio, getMedian, measureDurationMs, printHeader, printRow } from "../measure.ts";

const ROUND_COUNT = 61;
const CONCURRENT_RUN_COUNT = 20;
const EVENTS = { "a short event": "Opened the review", "a 3 MB event": "log\n".repeat(6e5) };

interface Command {
  label: string;
  argv: string[];
  input?: string;
}

/** Does not use `spawnProcess`, whose environment copy and output collection would be included in the time. */
async function runCommand({ label, argv: [executable, ...args], input }: Command): Promise<void> {
  const stdin = input ? "piped" : "null";
  const child = new Deno.Command(executable, { args, stdin, stdout: "null", stderr: "null" }).spawn();
  if (input) await new Blob([input]).stream().pipeTo(child.stdin);
  const { code } = await child.status;
  if (code !== 0) throw new Error(`${label} exited with code ${code}`);
}

/** Builds and installs what the commands need. The first command is the baseline of the ratios. */
async function prepareCommands(resources: AsyncDisposableStack): Promise<Command[]> {
  const { dir } = resources.use(createTempDirectory());
  const createFile = (size = "small"): string =>
    resources.use(createTempDirectory({ ...DOCUMENTS[size], liveness: new Date() })).file;
  const buildTaskRunArgv = (
    file: string,
    ...command: string[]
  ): string[] => [...BUNDLE_ARGV, "run", "--file", file, "--focus", "A task", "--", ...command];

  Deno.writeTextFileSync(`${dir}/empty.js`, "");
  await runShell(`'${Deno.execPath()}' run -A tools/compile_offline.ts`, { cwd: ROOT });
  // `python3` may be a version manager's shim, whose startup would be included in the time.
  const pythonPath = (await captureStdout(["python3", "-c", "import sys; print(sys.executable)"])).trim();
  const sharedFile = createFile();
  for (let index = 0; index < CONCURRENT_RUN_COUNT; index++) {
    spawnBackgroundProcess(resources, buildTaskRunArgv(sharedFile, "sleep", "600"));
  }

  return [
    { label: "an empty Deno program", argv: getBuildArgv(`${dir}/empty.js`) },
    ...Object.keys(DOCUMENTS).flatMap((size) =>
      ["update", "check", "status"].map((name) => ({
        label: `\`${name}\`, ${size}`,
        argv: [...BUNDLE_ARGV, name, "--file", createFile(size)],
      }))
    ),
    ...Object.entries(EVENTS).map(([description, event]) => ({
      label: `\`update --options-stdin\`, ${description}`,
      argv: [...BUNDLE_ARGV, "update", "--options-stdin", "--file", createFile()],
      input: JSON.stringify({ event }),
    })),
    { label: "`update`, npm package", argv: [await installPackage(dir), "update", "--file", createFile()] },
    {
      label: "`update`, `compile:offline` build",
      argv: [ROOT + EXECUTABLE, "update", "--file", createFile()],
    },
    { label: "`run -- true`", argv: buildTaskRunArgv(createFile(), "true") },
    {
      label: `\`run -- true\`, ${CONCURRENT_RUN_COUNT} other runs`,
      argv: buildTaskRunArgv(sharedFile, "true"),
    },
    { label: "a direct writer in Python", argv: [pythonPath, `${PEERS_DIRECTORY}/writer.py`, createFile()] },
  ];
}

async function measureCommands(): Promise<void> {
  await using resources = new AsyncDisposableStack();
  const commands = await prepareCommands(resources);
  const durationsMs = commands.map((): number[] => []);
  for (let round = 0; round < ROUND_COUNT; round++) {
    for (const [index, command] of commands.entries()) {
      durationsMs[index].push(await measureDurationMs(() => runCommand(command)));
    }
  }
  const mediansMs = durationsMs.map(getMedian);
  printHeader("process", "ms", "÷ an empty Deno program");
  commands.forEach(({ label }, index) =>
    printRow(label, mediansMs[index], formatRatio(mediansMs[index], mediansMs[0]))
  );
}

export const SCENARIOS: Scenarios = { commands: measureCommands };
