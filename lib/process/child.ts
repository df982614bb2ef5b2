// Runs the command of `run` with the environment, signal dispositions and exit status that it would have on its own.
import { isUtf8 } from "node:buffer";
import { basename } from "node:path";
import { describeOsError, getErrorCode, tryOrUndefined } from "../util/os_error.ts";
import { restoreCallerEnvironment } from "../util/runtime.ts";
import { formatTrapNames, getSignalExitCode, type SignalForwarder, STOP_SIGNALS } from "./signals.ts";

export interface ExitStatus {
  hasStarted: boolean;
  exitCode: number;
  /** Describes a failure. Guests may see it, so it contains no path and no argument. */
  failure?: string;
  /** The stop signal that ended the command, if one did. */
  stopSignal?: Deno.Signal;
}

/** Deno replaces invalid UTF-8 in `Deno.args` with U+FFFD. Only Linux can tell that from a literal U+FFFD. */
export function hasNonUtf8Argument(): boolean {
  if (!Deno.args.some((arg) => arg.includes("\ufffd"))) return false;
  // Deno's permissions do not let this process read /proc itself.
  const cat = new Deno.Command("/bin/cat", { args: [`/proc/${Deno.pid}/cmdline`] });
  const output = tryOrUndefined(() => cat.outputSync());
  return !output?.success || !isUtf8(output.stdout);
}

/** Returns the regular files that `program` can refer to. */
function findProgramFiles(program: string): Deno.FileInfo[] {
  const directories = (Deno.env.get("PATH") ?? "").split(":");
  const paths = program.includes("/")
    ? [program]
    : directories.map((directory) => `${directory || "."}/${program}`);
  return paths.flatMap((path) => tryOrUndefined(() => Deno.statSync(path)) ?? []).filter(({ isFile }) =>
    isFile
  );
}

function describeSpawnError(error: unknown, program: string): [reason: string, exitCode: number] {
  if (!tryOrUndefined(() => Deno.statSync(`${Deno.cwd()}/.`))) {
    return ["this user has no permission to enter the working directory", 126];
  }
  if (!["ENOENT", "ENOTDIR"].includes(getErrorCode(error))) return [describeOsError(error), 126];
  if (findProgramFiles(program).length === 0) return ["there is no such command", 127];
  return ["it is not executable, or the interpreter in its #! line is missing", 126];
}

/** Deno cannot ignore a signal, so bash does that and then executes `argv`. With -p it reads no start-up file. */
function addSignalDispositions(argv: string[], ignoredSignals: Deno.Signal[]): string[] {
  // A missing program must fail in `spawn`, because bash would print its name.
  if (ignoredSignals.length === 0 || !findProgramFiles(argv[0]).some(({ mode }) => mode! & 0o111)) {
    return argv;
  }
  return [
    "/bin/bash",
    "-p",
    "-c",
    `trap '' ${formatTrapNames(ignoredSignals)}; exec -- "$@"`,
    "bash",
    ...argv,
  ];
}

/** Deno rejects, with the number in its message, if a signal that it has no name for ends the child. */
function waitForExit(child: Deno.ChildProcess): Promise<{ code: number; signal: string | null }> {
  return child.status.catch((error: Error) => {
    const signalNumber = /^Invalid signal: (\d+)/.exec(error.message)?.[1];
    if (!signalNumber) throw error;
    return { code: 128 + Number(signalNumber), signal: `signal ${signalNumber}` };
  });
}

/** Runs `argv` until it exits, with `forwarder` attached. A spawn error is returned as an exit status. */
export async function runChild(argv: string[], forwarder: SignalForwarder): Promise<ExitStatus> {
  restoreCallerEnvironment();
  const [program, ...args] = addSignalDispositions(argv, forwarder.ignoredSignals);
  let child: Deno.ChildProcess;
  try {
    child = new Deno.Command(program, { args, stdin: "inherit", stdout: "inherit", stderr: "inherit" })
      .spawn();
  } catch (error) {
    await forwarder.detach();
    const [reason, exitCode] = describeSpawnError(error, argv[0]);
    // The message omits the program: a mistyped line, such as `API_KEY=abc python x.py`, may begin with a secret.
    return { hasStarted: false, exitCode, failure: `the command could not be started: ${reason}` };
  }
  forwarder.attach(child, argv);
  const { code, signal } = await waitForExit(child).finally(forwarder.detach);
  const isFailure = code !== 0 && !STOP_SIGNALS.map(getSignalExitCode).includes(code);
  const outcome = signal ? `was ended by ${signal}` : `failed with exit code ${code}`;
  return {
    hasStarted: true,
    exitCode: code,
    failure: isFailure ? `${basename(argv[0])} ${outcome}` : undefined,
    stopSignal: STOP_SIGNALS.find((stopSignal) => stopSignal === signal),
  };
}
