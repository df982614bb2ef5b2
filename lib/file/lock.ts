import { dirname } from "node:path";
import { delay } from "es-toolkit/promise";
import { describeOsError, getErrorCode, runOperation, tryOrUndefined } from "../util/os_error.ts";
import { createPrivateDirectory, createSidecarFile } from "./ownership.ts";
import { resolveSymlinks } from "./read.ts";

const POLL_INTERVAL_MS = 5;

/** A write that the file, its directory or its lock prevented. */
export interface WriteFailure {
  kind: "failed";
  reason: string;
}

/**
 * Takes an exclusive flock(2) on `file`, and returns false after `timeoutMs`. Closing the file releases the lock, as
 * does the exit of the process. It polls, because a blocking `lock()` cannot be cancelled.
 */
export async function acquireLock(file: Deno.FsFile, timeoutMs: number): Promise<boolean> {
  const deadlineMs = performance.now() + timeoutMs;
  while (!runOperation("flock", () => file.tryLockSync(true))) {
    if (performance.now() >= deadlineMs) return false;
    await delay(POLL_INTERVAL_MS);
  }
  return true;
}

function openLockFile(path: string, target: string): Deno.FsFile {
  const openExisting = (): Deno.FsFile =>
    // NFS locks only a file that is open for writing. Other file systems need only read permission.
    tryOrUndefined(() => Deno.openSync(path, { read: true, write: true })) ?? Deno.openSync(path);
  try {
    return tryOrUndefined(() => Deno.lstatSync(path)) ? openExisting() : createSidecarFile(path, target);
  } catch (error) {
    if (getErrorCode(error) === "EEXIST") return openExisting();
    throw error;
  }
}

/**
 * Calls `write` with the symlink target of `path` while holding the write lock. It never throws: a lock timeout, or an
 * error from `write`, is returned as a `WriteFailure`.
 */
export async function withWriteLock<Result>(
  path: string,
  timeoutMs: number,
  write: (target: string) => Result | Promise<Result>,
): Promise<Result | WriteFailure> {
  const target = resolveSymlinks(path);
  // Every write replaces the inode of `target`, so the lock is on a sidecar file that is never removed.
  const lockPath = `${target}.lock`;
  let lock: Deno.FsFile | undefined;
  try {
    createPrivateDirectory(dirname(target));
    lock = openLockFile(lockPath, target);
    if (await acquireLock(lock, timeoutMs)) return await write(target);
    const reason = `another process has held ${lockPath} for ${timeoutMs / 1000} s; stop that process`;
    return { kind: "failed", reason };
  } catch (error) {
    const isLockUnreadable = !lock && tryOrUndefined(() => Deno.lstatSync(lockPath));
    const reason = isLockUnreadable
      ? `cannot open the lock ${lockPath}: ${describeOsError(error)}; delete it`
      : `cannot write ${path}: ${describeOsError(error)}`;
    return { kind: "failed", reason };
  } finally {
    lock?.close();
  }
}
