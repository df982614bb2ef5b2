// Sets the mode and owner of new files explicitly, so that neither a umask nor a write by root locks Timmy's user out.
import { dirname } from "node:path";
import { getErrorCode, tryOrUndefined } from "../util/os_error.ts";

/** Sets the permission bits of `mode`, and the uid and gid of `owner` where this user is permitted to. */
export function setOwnership(path: string, mode: number, owner: Deno.FileInfo): void {
  // Two calls, because only root may change the uid, but any member of a group may set that gid.
  tryOrUndefined(() => Deno.chownSync(path, null, owner.gid));
  tryOrUndefined(() => Deno.chownSync(path, owner.uid, null));
  // Some file systems do not support modes.
  tryOrUndefined(() => Deno.chmodSync(path, mode & 0o7777));
}

/** Creates `path` and its missing ancestors, each with mode 0700 and the owner of its parent. */
export function createPrivateDirectory(path: string): void {
  const parent = dirname(path);
  if (parent === path || tryOrUndefined(() => Deno.statSync(path))) return;
  createPrivateDirectory(parent);
  try {
    Deno.mkdirSync(path, { mode: 0o700 });
    setOwnership(path, 0o700, Deno.statSync(parent));
  } catch (error) {
    if (getErrorCode(error) !== "EEXIST") throw error;
  }
}

/**
 * Makes `path` accessible to the writers of `target`. Its owner is that of `target`, or of the directory if `target` is
 * missing or only root can write it. Its group gets the bits of `ownerMode` too if `target` is group-writable.
 */
export function inheritOwnership(path: string, ownerMode: number, target: string): void {
  const file = tryOrUndefined(() => Deno.statSync(target));
  const isGroupWritable = ((file?.mode ?? 0) & 0o020) !== 0;
  const owner = file && (file.uid !== 0 || isGroupWritable) ? file : Deno.statSync(dirname(target));
  setOwnership(path, isGroupWritable ? ownerMode | ownerMode >> 3 : ownerMode, owner);
}

/** Creates and opens `path` with the ownership of `target`. Throws EEXIST if it exists, even as a symlink. */
export function createSidecarFile(path: string, target: string): Deno.FsFile {
  const file = Deno.openSync(path, { write: true, createNew: true, mode: 0o600 });
  inheritOwnership(path, 0o600, target);
  return file;
}
