// Delivers each signal to the command exactly once, whether it was sent to this process or to the process group.
import { constants } from "node:os";
import { delay } from "es-toolkit/promise";
import { tryOrUndefined } from "../util/os_error.ts";
import { keepDebuggerClosed } from "../util/runtime.ts";
import { withTimeout } from "../util/timers.ts";

/** The signals with which a supervisor or a terminal stops a process. */
export const STOP_SIGNALS: Deno.Signal[] = ["SIGTERM", "SIGINT", "SIGHUP"];
const FORWARDED_SIGNALS: Deno.Signal[] = [...STOP_SIGNALS, "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM"];

/** A supervisor that signals each process in turn reaches this process and the monitor within this time. */
const GROUP_SIGNAL_WINDOW_MS = 100;
const SELF_SIGNAL_TIMEOUT_MS = 1000;

export function getSignalExitCode(signal: Deno.Signal): number {
  return 128 + constants.signals[signal as NodeJS.Signals];
}

/** Returns the signal names as a shell's `trap` takes them, such as "HUP INT". */
export function formatTrapNames(signals: Deno.Signal[]): string {
  return signals.map((signal) => signal.slice("SIG".length)).join(" ");
}

/** Returns the signals that this process inherited as ignored, as from `nohup`. A shell cannot trap those. */
async function listIgnoredSignals(): Promise<Deno.Signal[]> {
  const script = `for name in ${formatTrapNames(FORWARDED_SIGNALS)}; do
    ignored=SIG$name; trap ignored= $name; kill -s $name $$; echo $ignored; done`;
  const shell = new Deno.Command("/bin/bash", {
    args: ["-c", script],
    cwd: "/",
    clearEnv: true,
    stdin: "null",
    stdout: "piped",
  }).spawn();
  // The status rejects if SIGCHLD is ignored.
  shell.status.catch(() => {});
  const output = await shell.stdout.text();
  return FORWARDED_SIGNALS.filter((signal) => output.includes(signal));
}

/** Resolves when every signal that has arrived so far has reached its listener. Deno dispatches them in order. */
function flushSignalQueue(): Promise<void> {
  const marker = new Promise<void>((resolve) => Deno.addSignalListener("SIGURG", resolve));
  Deno.kill(Deno.pid, "SIGURG");
  // A signal listener does not keep the event loop alive, but the timer does.
  return withTimeout(SELF_SIGNAL_TIMEOUT_MS, marker);
}

interface SignalMonitor {
  /** Returns the monotonic time at which the monitor last received `signal`. */
  getReceivedAtMs(signal: Deno.Signal): number;
  stop(): void;
}

/**
 * Starts a shell in this process group that reports each signal that it receives, since Deno does not expose a signal's
 * sender. Its standard input closes if this process is killed, and it then kills `childPid`. Its command line includes
 * `argv`, so that a `pkill -f` that matches the command matches the monitor too.
 */
function startSignalMonitor(childPid: number, argv: string[]): SignalMonitor {
  const traps = FORWARDED_SIGNALS.map((signal) =>
    `trap 'echo ${signal}; retry=1' ${formatTrapNames([signal])}`
  );
  const script = `${
    traps.join(";")
  }; while retry=; read line || [ "$retry" ]; do :; done; kill -s KILL ${childPid}`;
  const command = new Deno.Command("/bin/sh", {
    args: ["-c", script, "-", ...argv],
    cwd: "/",
    clearEnv: true,
    stdin: "piped",
    stdout: "piped",
    stderr: "null",
  });
  const receivedAtMs = new Map<string, number>();
  let shell: Deno.ChildProcess | undefined;
  let isStopped = false;

  async function superviseShell(): Promise<void> {
    while (!isStopped) {
      shell = command.spawn();
      for await (const text of shell.stdout.pipeThrough(new TextDecoderStream())) {
        for (const signal of text.split("\n")) receivedAtMs.set(signal, performance.now());
      }
      // A signal that arrives before the traps are set kills the shell.
      const { signal } = await shell.status;
      if (!signal) return;
      receivedAtMs.set(signal, performance.now());
    }
  }

  superviseShell().catch(() => {/* Without a monitor, every signal is forwarded. */});
  return {
    getReceivedAtMs: (signal) => receivedAtMs.get(signal) ?? -Infinity,
    stop(): void {
      isStopped = true;
      tryOrUndefined(() => shell?.kill("SIGKILL"));
    },
  };
}

export interface SignalForwarder {
  /** The forwarder's listeners replace the inherited dispositions, so the command needs these restored. */
  ignoredSignals: Deno.Signal[];
  /** Forwards to `child`, starting with the signals that have already arrived. */
  attach(child: Deno.ChildProcess, argv: string[]): void;
  /** Called when the command has exited, or has failed to start. */
  detach(): Promise<void>;
  /**
   * Ends this process by `commandSignal`, or else by a stop signal that the command did not receive. A shell stops a loop
   * on Ctrl-C only if the process ends that way. Resolves if there is no such signal, or as process 1.
   */
  raiseStopSignal(commandSignal?: Deno.Signal): Promise<void>;
}

/** Catches the forwarded signals from now on, so that none can interrupt a write. */
export async function createSignalForwarder(): Promise<SignalForwarder> {
  const probe = listIgnoredSignals().catch((): Deno.Signal[] => []);
  const spawned = Promise.withResolvers<{ child: Deno.ChildProcess; monitor: SignalMonitor } | undefined>();
  const undeliveredSignals: Deno.Signal[] = [];
  let hasExited = false;
  let isDetached = false;
  let lastForward = Promise.resolve();
  let monitorStopped: Promise<void>;

  async function forwardSignal(signal: Deno.Signal): Promise<void> {
    // A signal that races with the exit may have caused it. SIGINT is assumed not to have, so that a shell loop stops.
    if (isDetached || (hasExited && signal === "SIGINT")) return void undeliveredSignals.push(signal);
    const target = await spawned.promise;
    const receivedAtMs = performance.now();
    await delay(GROUP_SIGNAL_WINDOW_MS);
    if (target && target.monitor.getReceivedAtMs(signal) > receivedAtMs - GROUP_SIGNAL_WINDOW_MS) {
      // The command has received the group's signal, unless it leads its own group, as `timeout` does.
      if (!hasExited) tryOrUndefined(() => Deno.kill(-target.child.pid, signal));
    } else if (hasExited) undeliveredSignals.push(signal);
    else tryOrUndefined(() => target?.child.kill(signal));
  }

  async function detach(): Promise<void> {
    hasExited = true;
    spawned.resolve(undefined);
    await flushSignalQueue();
    isDetached = true;
    monitorStopped = Promise.all([spawned.promise, lastForward]).then(([target]) => target?.monitor.stop());
  }

  const listeners = new Map(
    FORWARDED_SIGNALS.map((signal) => [signal, () => lastForward = forwardSignal(signal)]),
  );
  for (const [signal, listener] of listeners) Deno.addSignalListener(signal, listener);
  // If SIGCHLD stays ignored, the kernel discards the command's exit status.
  Deno.addSignalListener("SIGCHLD", () => {});
  keepDebuggerClosed();
  const ignoredSignals = await probe;

  return {
    ignoredSignals,
    attach: (child, argv) => spawned.resolve({ child, monitor: startSignalMonitor(child.pid, argv) }),
    detach,
    async raiseStopSignal(commandSignal): Promise<void> {
      await monitorStopped;
      await flushSignalQueue();
      const stopSignals = STOP_SIGNALS.filter((signal) =>
        signal === commandSignal || !ignoredSignals.includes(signal)
      );
      const signal = commandSignal ??
        undeliveredSignals.find((signal) => stopSignals.includes(signal));
      if (signal) Deno.exitCode = getSignalExitCode(signal);
      // The default action does not end process 1, and Deno then crashes.
      if (Deno.pid === 1) return;
      for (const signal of stopSignals) Deno.removeSignalListener(signal, listeners.get(signal)!);
      if (!signal) return;
      Deno.kill(Deno.pid, signal);
      await delay(SELF_SIGNAL_TIMEOUT_MS);
    },
  };
}
