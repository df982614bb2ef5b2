import { close as closeInspector } from "node:inspector";
import manifest from "../../package.json" with { type: "json" };

export const PROGRAM_VERSION: string = manifest.version;

/** The prefix of the environment variables that tools/launchers/start.sh sets. */
const LAUNCHER_PREFIX = "TIMMY_LAUNCHER_";
const SAVED_PREFIX = `${LAUNCHER_PREFIX}SAVED_`;

/** Returns the launcher's `$0`, or undefined if no launcher started this process. */
export function getLauncherPath(): string | undefined {
  return Deno.env.get(`${LAUNCHER_PREFIX}PATH`);
}

/** Returns true if the caller's working directory was deleted, in which case the launcher changed to `/`. */
export function isWorkingDirectoryDeleted(): boolean {
  return Deno.env.has(`${LAUNCHER_PREFIX}CWD_DELETED`);
}

/** Reverts the launcher's changes to the environment, in place: a copy would drop values that are not UTF-8. */
export function restoreCallerEnvironment(): void {
  const addedNames = Deno.env.get(`${LAUNCHER_PREFIX}ADDED_VARIABLES`)?.split(" ") ?? [];
  for (const name of addedNames) Deno.env.delete(name);
  for (const [name, value] of Object.entries(Deno.env.toObject())) {
    if (name.startsWith(LAUNCHER_PREFIX)) Deno.env.delete(name);
    if (name.startsWith(SAVED_PREFIX)) Deno.env.set(name.slice(SAVED_PREFIX.length), value);
  }
}

/** Closes the inspector port that Deno opens on SIGUSR1, through which any local user could run code in this process. */
export function keepDebuggerClosed(): void {
  // Deno opens the port after the signal listeners return, so a synchronous close would have no effect.
  const scheduleClose = (): void => [0, 1000].forEach((delayMs) => setTimeout(closeInspector, delayMs));
  Deno.addSignalListener("SIGUSR1", scheduleClose);
  // SIGUSR1 may have arrived before the listener was added.
  closeInspector();
}
