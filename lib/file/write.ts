// Atomic replacement and backups. The caller holds the write lock.
import { dirname } from "node:path";
import { getErrorCode, runOperation, tryOrUndefined } from "../util/os_error.ts";
import { setOwnership } from "./ownership.ts";

const MAX_OLDER_BACKUPS = 4;

/** New content in a synced temporary file. Disposal removes that file, unless it was committed. */
export interface StagedFile extends Disposable {
  /** Renames the temporary file over the target. */
  commit(): void;
}

/** Without fsync(2), a power failure can leave the new name on an empty file. Some file systems do not support it. */
function syncIfSupported(file: Deno.FsFile): void {
  try {
    file.syncSync();
  } catch (error) {
    // Deno has no code for ENOTTY (25), which macOS returns for some external disks.
    const isUnsupported = ["ENOTSUP", "EINVAL"].includes(getErrorCode(error)) ||
      /os error 25\)/.test(`${error}`);
    if (!isUnsupported) throw error;
  }
}

/** Stages `bytes` with the mode and owner of `path`. A new file gets mode 0600 and the owner of its directory. */
export function stageFile(path: string, bytes: Uint8Array): StagedFile {
  // The name is fixed, so that killed writers leave at most one temporary file.
  const temporaryPath = `${path}.next`;
  const removeTemporary = (): void => tryOrUndefined(() => Deno.removeSync(temporaryPath));
  const existing = tryOrUndefined(() => Deno.statSync(path));
  removeTemporary();
  try {
    using file = Deno.openSync(temporaryPath, { write: true, createNew: true, mode: 0o600 });
    setOwnership(temporaryPath, existing?.mode ?? 0o600, existing ?? Deno.statSync(dirname(path)));
    for (let offset = 0; offset < bytes.length;) offset += file.writeSync(bytes.subarray(offset));
    runOperation("fsync", () => syncIfSupported(file));
  } catch (error) {
    removeTemporary();
    throw error;
  }
  let isCommitted = false;
  return {
    commit(): void {
      runOperation("rename", () => Deno.renameSync(temporaryPath, path));
      isCommitted = true;
    },
    [Symbol.dispose]: () => isCommitted ? undefined : removeTemporary(),
  };
}

export function replaceFile(path: string, bytes: Uint8Array): void {
  using staged = stageFile(path, bytes);
  staged.commit();
}

/** Saves the content of `path` as `backupPath`, and rotates older backups to `backupPath.1` and up. */
export function createBackup(path: string, backupPath: string): void {
  const getBackupPath = (index: number): string => index === 0 ? backupPath : `${backupPath}.${index}`;
  for (let index = MAX_OLDER_BACKUPS; index > 0; index--) {
    tryOrUndefined(() => Deno.renameSync(getBackupPath(index - 1), getBackupPath(index)));
  }
  try {
    // A hard link takes constant time, even for a file of gigabytes.
    Deno.linkSync(path, backupPath);
  } catch {
    Deno.copyFileSync(path, backupPath);
    const original = Deno.statSync(path);
    setOwnership(backupPath, original.mode!, original);
  }
}
