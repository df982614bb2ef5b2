// Reports through `stream` and the Python recipe, beside `update` and a direct writer in Python.
import assert from "node:assert/strict";
import { extractSnippet } from "../../../tests/support/docs.ts";
import { createTempDirectory, readJson } from "../../../tests/support/files.ts";
import { getMemoryMb, installShim, spawnProcess } from "../../../tests/support/process.ts";
import { BUNDLE_ARGV, DOCUMENTS, PEERS_DIRECTORY, type Scenarios } from "../harness.ts";
import { formatRatio, getMedian, measureDurationMs, printHeader, printRow } from "../measure.ts";

const SAMPLE_COUNT = 61;

/** Continues the recipe's `with` block. It prints the median milliseconds of `report` and of the direct writer. */
const PYTHON_TIMING = `
    import statistics, sys
    from writer import write_presence
    def measure_ms(action):
        time.sleep(0.02)
        start = time.perf_counter()
        action()
        return (time.perf_counter() - start) * 1000
    time.sleep(1)
    actions = [lambda: report(focus="Testing", thread="issue:active:#9"), lambda: write_presence(sys.argv[1])]
    print([statistics.median(measure_ms(action) for _ in range(${SAMPLE_COUNT})) for action in actions])`;

const createFile = (size: string) => createTempDirectory({ ...DOCUMENTS[size], liveness: new Date() });

/** A report without an event, so that a large file stays large. */
const formatReport = (focus: string): string => `${JSON.stringify({ focus, thread: "issue:active:#9" })}\n`;

async function measurePythonReport(size: string): Promise<void> {
  using directory = createFile(size);
  using peerDirectory = createFile(size);
  const PATH = installShim(directory.dir, `exec '${BUNDLE_ARGV.join("' '")}' "$@"`);
  const code = extractSnippet("writing.md", "def at_home") + PYTHON_TIMING;
  const env = { PATH, PYTHONPATH: PEERS_DIRECTORY, TIMMY_PRESENCE_FILE: directory.file };
  const { stdout } = await spawnProcess(["python3", "-B", "-c", code, peerDirectory.file], { env }).exited;
  const [reportMs, directMs] = JSON.parse(stdout);
  printRow(`Python's \`report\` blocks, ${size} (ms)`, reportMs, directMs, formatRatio(reportMs, directMs));
}

function startCommand(file: string, ...args: string[]) {
  const [command, ...flags] = BUNDLE_ARGV;
  const child = new Deno.Command(command, { args: [...flags, ...args, "--file", file], stdin: "piped" })
    .spawn();
  const writer = child.stdin.getWriter();
  return { child, writer, sendText: (text: string) => writer.write(new TextEncoder().encode(text)) };
}

/** Returns a function that calls `send` and resolves with the milliseconds until `file` has `focus`. */
function createLatencyTimer(directory: string, file: string, resources: AsyncDisposableStack) {
  const events = resources.use(Deno.watchFs(directory))[Symbol.asyncIterator]();
  return async (focus: string, send: () => unknown): Promise<number> => {
    const startMs = performance.now();
    await send();
    while (true) {
      const { value } = await events.next();
      const durationMs = performance.now() - startMs;
      if (value.kind === "rename" && readJson(file).current_focus === focus) return durationMs;
    }
  };
}

async function measureLatency(size: string): Promise<void> {
  await using resources = new AsyncDisposableStack();
  const { dir, file } = resources.use(createFile(size));
  const measureLatencyMs = createLatencyTimer(dir, file, resources);
  const { child, sendText } = startCommand(file, "stream");
  resources.use(child);
  const [streamMs, updateMs]: number[][] = [[], []];
  for (let index = 0; index < SAMPLE_COUNT; index++) {
    streamMs.push(await measureLatencyMs(`line ${index}`, () => sendText(formatReport(`line ${index}`))));
    const args = ["update", "--focus", `update ${index}`, "--thread", "issue:active:#9"];
    let update: Deno.ChildProcess | undefined;
    updateMs.push(
      await measureLatencyMs(`update ${index}`, () => update = startCommand(file, ...args).child),
    );
    await update!.status;
  }
  const medians = [getMedian(streamMs), getMedian(updateMs)] as const;
  printRow(`from the report to the file, ${size} (ms)`, ...medians, formatRatio(...medians));
}

/** Sends `chunks` to a new stream. Returns the time until it exits, and its memory before the end of input. */
async function runStream(size: string, chunks: Iterable<string>) {
  using directory = createFile(size);
  const { child, writer, sendText } = startCommand(directory.file, "stream");
  const memoryMb = { last: 0, peak: 0 };
  const durationMs = await measureDurationMs(async () => {
    for (const chunk of chunks) await sendText(chunk);
    memoryMb.last = getMemoryMb(child.pid);
    memoryMb.peak = getMemoryMb(child.pid, "VmHWM");
    await writer.close();
    await child.status;
  });
  return { durationMs, memoryMb, focus: readJson(directory.file).current_focus };
}

function* generateReports(count: number): Generator<string> {
  for (let start = 0; start < count; start += 1000) {
    yield Array.from({ length: 1000 }, (_, index) => formatReport(`${start + index + 1}`)).join("");
  }
}

async function measureStream(): Promise<void> {
  printHeader("measure", "`stream`", "a direct writer in Python, or `update`", "ratio");
  for (const size of Object.keys(DOCUMENTS)) await measurePythonReport(size);
  for (const size of Object.keys(DOCUMENTS)) await measureLatency(size);
  printHeader("input to `stream`", "start to exit (ms)", "final memory (MB)", "peak memory (MB)");
  for (const size of Object.keys(DOCUMENTS)) {
    for (const count of [10_000, 1_000_000]) {
      const { durationMs, memoryMb, focus } = await runStream(size, generateReports(count));
      assert.equal(focus, `${count}`);
      printRow(`${count.toLocaleString("en")} reports, ${size}`, durationMs, memoryMb.last, memoryMb.peak);
    }
  }
  const { durationMs, memoryMb } = await runStream("small", Array(1000).fill("x".repeat(1_000_000)));
  printRow("one line of 1 GB", durationMs, memoryMb.last, memoryMb.peak);
}

export const SCENARIOS: Scenarios = { stream: measureStream };
