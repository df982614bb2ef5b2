import { Buffer } from "node:buffer";
import { Command } from "commander";
import type { Update } from "../presence/update.ts";
import { STOP_SIGNALS } from "../process/signals.ts";
import { describeOsError } from "../util/os_error.ts";
import { keepDebuggerClosed } from "../util/runtime.ts";
import { runOnAbort } from "../util/timers.ts";
import { addOptions, formatExamples } from "./options.ts";
import { createErrorLog } from "./output.ts";
import { createRunOptions, createRunWriter, type RunOptions } from "./run.ts";
import { INPUT_LIMITS, parseJsonObject, parseJsonOptions } from "./write_options.ts";

/** One read of this size empties a pipe or a socket that has the default buffer size. */
const READ_BUFFER_BYTES = 256 * 1024;
const LAST_READ_TIMEOUT_MS = 100;
const MAX_LOGGED_REJECTIONS = 100;

/** Resolves with the byte count, or with null at the end of input or `LAST_READ_TIMEOUT_MS` after `signal` aborts. */
function readStdin(buffer: Uint8Array, signal: AbortSignal): Promise<number | null> {
  const { promise, resolve, reject } = Promise.withResolvers<number | null>();
  const startTimeout = (): unknown => setTimeout(resolve, LAST_READ_TIMEOUT_MS, null);
  Deno.stdin.read(buffer).then(resolve, reject);
  runOnAbort(signal, startTimeout);
  return promise.finally(() => signal.removeEventListener("abort", startTimeout));
}

/**
 * Yields the lines of each read from standard input, as Latin-1 so that `parseJson` gets their exact bytes. After
 * `signal` aborts it reads once more, for the lines that are already in the pipe.
 */
async function* readLineBatches(signal: AbortSignal): AsyncGenerator<string[]> {
  const buffer = Buffer.alloc(READ_BUFFER_BYTES);
  let partialLine = "";
  for (let isLastRead = false; !isLastRead;) {
    isLastRead = signal.aborted;
    const byteCount = await readStdin(buffer, signal);
    if (byteCount === null) break;
    const lines = buffer.toString("latin1", 0, byteCount).split("\n");
    // A line that is over the limit stops growing. node:readline has no such limit.
    lines[0] = partialLine.length > INPUT_LIMITS.maxBytes ? partialLine : partialLine + lines[0];
    partialLine = lines.pop()!;
    yield lines;
  }
  yield [partialLine];
}

async function runStream(options: RunOptions): Promise<void> {
  const errorLog = createErrorLog();
  const writer = createRunWriter(options, true, errorLog);
  const loggedRejections = new Set<string>();
  let lineNumber = 0;

  function parseLines(lines: string[]): Update[] {
    const errors: string[] = [];
    const updates = lines.flatMap((line) => {
      lineNumber++;
      if (/^[ \t\r]*$/.test(line)) return [];
      const object = parseJsonObject(Buffer.from(line, "latin1"), "it");
      if (typeof object === "string") {
        errors.push(`skipped line ${lineNumber} of standard input: ${object}`);
        return [];
      }
      const { update, rejections } = parseJsonOptions(object);
      for (const rejection of rejections.filter((rejection) => !loggedRejections.has(rejection))) {
        if (loggedRejections.size === MAX_LOGGED_REJECTIONS) loggedRejections.clear();
        loggedRejections.add(rejection);
        errors.push(`line ${lineNumber} of standard input: ${rejection}`);
      }
      return [update];
    });
    if (errors.length > 0) Deno.exitCode = 1;
    errorLog.append(errors);
    return updates;
  }

  const stop = new AbortController();
  for (const signal of STOP_SIGNALS) Deno.addSignalListener(signal, () => stop.abort());
  keepDebuggerClosed();
  await writer.start({});
  const heartbeats = writer.sendHeartbeats(stop.signal);
  try {
    // Input is not read during a write, so the pipe both bounds memory and collects the next batch.
    for await (const lines of readLineBatches(stop.signal)) {
      const updates = parseLines(lines);
      if (updates.length > 0) await writer.report(updates);
    }
  } catch (error) {
    errorLog.append([`standard input cannot be read: ${describeOsError(error)}`]);
    Deno.exitCode = 1;
  }
  stop.abort();
  await heartbeats;
  await writer.exit();
  await errorLog.flush();
  if (writer.hasFailed) Deno.exitCode = 1;
}

const SUMMARY = "Write the reports on standard input in order, and keep Timmy home until it closes.";

export const streamCommand: Command = addOptions(new Command("stream"), createRunOptions())
  .summary(SUMMARY)
  .description(`${SUMMARY}\nEach line is a JSON object, as for update --options-stdin.`)
  .addHelpText(
    "after",
    formatExamples([`stream <<< '{"focus": "Reading a diff", "event": "Opened the review"}'`]),
  )
  .action(runStream);
