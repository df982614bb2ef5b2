// The directory `<file>.runs`, through which the writers of one file know the live runs. Each run holds an flock(2) on
// a file there. Unlike a pid, the lock ends when the process is killed, and is valid across containers.
import { createSidecarFile, inheritOwnership } from "../file/ownership.ts";
import { tryOrUndefined } from "../util/os_error.ts";

export interface Run {
  /** The name of the run's lock file, which encodes the other properties. */
  id: string;
  /** True for `stream` and `run --leave`, and false for a task run. */
  isAgent: boolean;
  /** 0 disables the timeout. */
  inactivityTimeoutMs: number;
}

export interface FocusEntry {
  focus: string;
  taskId?: string;
}

export interface Inactivity {
  /** The checksum of the file at the last heartbeat. */
  checksum: number;
  elapsedMs: number;
  measuredAtMs: number;
}

export interface Registry {
  liveRuns: Run[];
  /** True if the lock file of an agent run exists but is not locked. */
  hasKilledAgent: boolean;
  /** The focus from before the task runs, then the focus of each task run in start order. */
  focusStack: FocusEntry[];
  /** True if the last agent run has exited, so that the last task run must sign off. */
  isSignOffPending: boolean;
  inactivity?: Inactivity;
}

export const EMPTY_REGISTRY: Registry = {
  liveRuns: [],
  hasKilledAgent: false,
  focusStack: [],
  isSignOffPending: false,
};

const STATE_FILE_NAME = "state.json";

function parseRunId(id: string): Run | undefined {
  const [, kind, timeoutMs] = /^(agent|task)-(\d+)-[\da-f-]{36}$/.exec(id) ?? [];
  return kind ? { id, isAgent: kind === "agent", inactivityTimeoutMs: Number(timeoutMs) } : undefined;
}

export function createRun(isAgent: boolean, inactivityTimeoutMs: number): Run {
  return parseRunId(
    `${isAgent ? "agent" : "task"}-${Math.ceil(inactivityTimeoutMs)}-${crypto.randomUUID()}`,
  )!;
}

const getDirectory = (target: string): string => `${target}.runs`;

/** Returns the names of the regular files in the registry. Throws on a symlink, which root must not follow. */
function listFiles(directory: string): string[] | undefined {
  const info = tryOrUndefined(() => Deno.lstatSync(directory));
  if (info && !info.isDirectory) throw new Deno.errors.NotADirectory("not a directory");
  return info && [...Deno.readDirSync(directory)].filter(({ isFile }) => isFile).map(({ name }) => name);
}

/** Creates and locks the lock file of `run`, and returns it. Returns undefined if that file already exists. */
export function registerRun(target: string, run: Run): Deno.FsFile | undefined {
  const directory = getDirectory(target);
  const names = listFiles(directory);
  if (names?.includes(run.id)) return undefined;
  if (!names) {
    Deno.mkdirSync(directory, { mode: 0o700 });
    inheritOwnership(directory, 0o700, target);
  }
  const lockFile = createSidecarFile(`${directory}/${run.id}`, target);
  // This blocks only while another process is inside `isLocked`.
  lockFile.lockSync(true);
  return lockFile;
}

function isLocked(path: string): boolean {
  using file = Deno.openSync(path);
  return !file.tryLockSync(false);
}

/** Returns the saved part of the registry, or nothing if a power failure has left the file malformed. */
function readState(path: string): Partial<Registry> | undefined {
  return tryOrUndefined(() => {
    const { focusStack, isSignOffPending, inactivity }: Registry = JSON.parse(Deno.readTextFileSync(path));
    const isValid = focusStack.every(({ focus }) => typeof focus === "string") && !focusStack[0]?.taskId;
    return isValid ? { focusStack, isSignOffPending, inactivity } : undefined;
  });
}

/** Reads the registry of the presence file `target`, and changes nothing. Throws an OS error if it is unreadable. */
export function readRegistry(target: string): Registry {
  const directory = getDirectory(target);
  const names = listFiles(directory) ?? [];
  const runs = names.flatMap((name) => parseRunId(name) ?? []);
  const liveRuns = runs.filter(({ id }) => isLocked(`${directory}/${id}`));
  const hasKilledAgent = runs.some((run) => run.isAgent && !liveRuns.includes(run));
  const state = names.includes(STATE_FILE_NAME) ? readState(`${directory}/${STATE_FILE_NAME}`) : undefined;
  return { ...EMPTY_REGISTRY, ...state, liveRuns, hasKilledAgent };
}

/**
 * Stores `registry`, and removes every file that is not part of it, and the directory if no run is alive. The caller
 * holds the write lock.
 */
export function saveRegistry(target: string, registry: Registry): void {
  const { liveRuns, focusStack, isSignOffPending, inactivity } = registry;
  const directory = getDirectory(target);
  const names = listFiles(directory);
  if (!names) return;
  const hasTaskFocus = focusStack.length > 1;
  const hasState = liveRuns.length > 0 && (hasTaskFocus || isSignOffPending || inactivity !== undefined);
  const keptNames = [...liveRuns.map(({ id }) => id), hasState && STATE_FILE_NAME];
  for (const name of names.filter((name) => !keptNames.includes(name))) {
    Deno.removeSync(`${directory}/${name}`);
  }
  if (liveRuns.length === 0) tryOrUndefined(() => Deno.removeSync(directory));
  if (!hasState) return;

  // The state is meaningless after a reboot, so it needs an atomic rename but no fsync.
  const temporaryPath = `${directory}/${STATE_FILE_NAME}.next`;
  createSidecarFile(temporaryPath, target).close();
  const state = { focusStack: hasTaskFocus ? focusStack : [], isSignOffPending, inactivity };
  Deno.writeTextFileSync(temporaryPath, JSON.stringify(state));
  Deno.renameSync(temporaryPath, `${directory}/${STATE_FILE_NAME}`);
}

/** Removes the lock file of `run` without the write lock, and the directory if it is then empty. */
export function unregisterRun(target: string, run: Run): void {
  const directory = getDirectory(target);
  if (listFiles(directory)?.includes(run.id)) Deno.removeSync(`${directory}/${run.id}`);
  tryOrUndefined(() => Deno.removeSync(directory));
}
