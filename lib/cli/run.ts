import { Command, Option } from "commander";
import { hasNonUtf8Argument, runChild } from "../process/child.ts";
import { createSignalForwarder } from "../process/signals.ts";
import { isWorkingDirectoryDeleted } from "../util/runtime.ts";
import { RunWriter } from "../writer/run_writer.ts";
import {
  addOptions,
  createAwayAfterOption,
  createFileOption,
  createParsedOption,
  type FileOptions,
  formatExamples,
  parseDurationMs,
  resolveFilePath,
} from "./options.ts";
import { createErrorLog, createUsageError, type ErrorLog } from "./output.ts";
import { CONTENT_OPTIONS, parseWriteOptions, type WriteOptions } from "./write_options.ts";

const DEFAULT_INACTIVITY_TIMEOUT_MS = 3_600_000;

export interface RunOptions extends FileOptions {
  /** The inactivity timeout in milliseconds. */
  patience: number;
}

/** Returns the options that every kind of run takes. */
export function createRunOptions(): Option[] {
  const help = "the inactivity timeout: heartbeats pause this long after the last report; 0 disables it";
  return [
    createFileOption(),
    createAwayAfterOption(),
    createParsedOption("--patience <seconds>", help, (text) => text === "0" ? 0 : parseDurationMs(text))
      .default(DEFAULT_INACTIVITY_TIMEOUT_MS, String(DEFAULT_INACTIVITY_TIMEOUT_MS / 1000)),
  ];
}

export function createRunWriter(options: RunOptions, isAgent: boolean, errorLog: ErrorLog): RunWriter {
  const { file, awayAfter: staleTimeoutMs, patience: inactivityTimeoutMs } = options;
  return new RunWriter({
    file: resolveFilePath(file),
    isAgent,
    staleTimeoutMs,
    inactivityTimeoutMs,
    log: errorLog.append,
  });
}

function validateInvocation(argv: string[]): void {
  if (argv.length === 0) {
    throw createUsageError("run needs a command, as in: timmy-presence run --leave -- python -m timmy");
  }
  if (isWorkingDirectoryDeleted()) {
    throw createUsageError("the working directory is deleted; change to one that exists");
  }
  if (Deno.permissions.querySync({ name: "run" }).state !== "granted") {
    throw createUsageError(
      "this installation has no permission to run programs; install it again, with --force and --allow-run added to `deno install`",
    );
  }
  if (hasNonUtf8Argument()) {
    throw createUsageError(
      "an argument is not valid UTF-8, and would be altered; pass it through a shell script",
    );
  }
}

async function superviseCommand(argv: string[], options: WriteOptions & RunOptions): Promise<void> {
  validateInvocation(argv);
  const errorLog = createErrorLog();
  const writer = createRunWriter(options, options.leave === true, errorLog);
  const { update, rejections } = parseWriteOptions({ ...options, leave: false });
  errorLog.append(rejections);
  // An uncaught error would end this process, and the signal monitor would then kill the command.
  for (const type of ["error", "unhandledrejection"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      errorLog.append([
        `internal error: ${(event as ErrorEvent).error ?? (event as PromiseRejectionEvent).reason}`,
      ]);
    });
  }
  const forwarder = await createSignalForwarder();
  // The command starts after this write, so that the start options cannot overwrite its reports.
  await writer.start(update);

  const commandExited = new AbortController();
  const [{ exitCode, failure, hasStarted, stopSignal }] = await Promise.all([
    runChild(argv, forwarder).finally(() => commandExited.abort()),
    writer.sendHeartbeats(commandExited.signal),
  ]);
  if (!hasStarted) errorLog.append([failure!]);
  await writer.exit(failure);
  await errorLog.flush();
  Deno.exitCode = exitCode;
  await forwarder.raiseStopSignal(stopSignal);
}

const SUMMARY = "Run a command, and keep Timmy home until it exits.";

export const runCommand: Command = addOptions(new Command("run"), [
  ...CONTENT_OPTIONS,
  new Option("--leave", "make this an agent run: the last one to exit signs off"),
  ...createRunOptions(),
])
  .summary(SUMMARY)
  .description(
    `${SUMMARY}\nIt applies the options as update does, sends five heartbeats per stale timeout, and exits as the command did.`,
  )
  .argument("[command...]").usage("[options] -- COMMAND...").passThroughOptions()
  .addHelpText(
    "after",
    formatExamples([
      "run --leave -- python -m timmy           # an agent run",
      'run --focus "Running the tests" -- make  # a task run',
    ]),
  )
  .action(superviseCommand);
