import { Buffer } from "node:buffer";
import { closeSync, constants, fstatSync, openSync, readSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { delay } from "es-toolkit/promise";
import { FILE_LIMITS } from "../presence/json.ts";
import { createInvalidResult, hasSyntaxError, parsePresence, type ParseResult } from "../presence/parse.ts";
import { describeOsError, getErrorCode, tryOrUndefined } from "../util/os_error.ts";

/** The unparsed content at the presence file's path. `reason` is a predicate for the subject "the file". */
export type FileReadResult =
  | { kind: "bytes"; bytes: Uint8Array; sizeBytes: number; changedAtMs: number }
  | { kind: "missing" }
  | { kind: "unreadable"; reason: string };

/** A file that is incomplete or absent for less than this time counts as a write in progress. */
export const SAVE_GRACE_MS = 1000;
export const SAVE_RETRY_MS = 25;
const MAX_SYMLINK_DEPTH = 40;

/** Is closed to make a read possible when clients hold every other descriptor. */
let reservedDescriptor: Deno.FsFile | undefined;

function readOpenFile(fd: number): FileReadResult {
  const info = fstatSync(fd);
  if (!info.isFile()) {
    const type = info.isDirectory() ? "directory" : "pipe or device";
    return { kind: "unreadable", reason: `is a ${type}; expected a regular file` };
  }
  const bytes = readBounded(fd, Math.min(info.size, FILE_LIMITS.maxBytes));
  // The second `fstat` is never older than `bytes`. `ctime` counts too, because a copy can backdate `mtime`.
  const { size, mtimeMs, ctimeMs } = fstatSync(fd);
  return { kind: "bytes", bytes, sizeBytes: size, changedAtMs: Math.max(mtimeMs, ctimeMs) };
}

function readPath(path: string): FileReadResult {
  let fd: number | undefined;
  try {
    // Without O_NONBLOCK, opening a FIFO would hang the process.
    fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
    return readOpenFile(fd);
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes(getErrorCode(error))) return { kind: "missing" };
    return { kind: "unreadable", reason: `cannot be read: ${describeOsError(error)}` };
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

export function readPresenceFile(path: string): FileReadResult {
  let content = readPath(path);
  if (content.kind === "unreadable" && reservedDescriptor) {
    reservedDescriptor.close();
    reservedDescriptor = undefined;
    content = readPath(path);
  }
  reservedDescriptor ??= tryOrUndefined(() => Deno.openSync("/dev/null"));
  return content;
}

export function isSameContent(a: FileReadResult, b: FileReadResult): boolean {
  if (a.kind === "missing") return b.kind === "missing";
  if (a.kind === "unreadable") return b.kind === "unreadable" && a.reason === b.reason;
  return b.kind === "bytes" && a.sizeBytes === b.sizeBytes && Buffer.compare(a.bytes, b.bytes) === 0;
}

/** Reads `fd` to its end, but at most `maxBytes` + 1 bytes, so that the caller can detect oversized input. */
export function readBounded(fd: number, maxBytes: number): Uint8Array {
  const buffer = Buffer.allocUnsafe(maxBytes + 1);
  let length = 0;
  while (length < buffer.length) {
    const byteCount = readSync(fd, buffer, length, buffer.length - length, null);
    if (byteCount === 0) break;
    length += byteCount;
  }
  return buffer.subarray(0, length);
}

/** With `listsRepeats`, a problem that recurs in an array is listed for each item. */
export function parseFileContent(
  content: FileReadResult,
  nowMs: number,
  listsRepeats?: boolean,
): ParseResult {
  if (content.kind === "bytes" && content.sizeBytes > FILE_LIMITS.maxBytes) {
    const message = `presence file is ${content.sizeBytes} bytes; the maximum is ${FILE_LIMITS.maxBytes}`;
    return createInvalidResult([{ code: "too_large", path: "", message }]);
  }
  if (content.kind === "bytes") {
    // Validate against the time of the write, so that a future `liveness` stays invalid when the clock reaches it.
    return parsePresence(content.bytes, Math.min(content.changedAtMs, nowMs), listsRepeats);
  }
  if (content.kind === "unreadable") {
    return createInvalidResult([{ code: "unreadable", path: "", message: `the file ${content.reason}` }]);
  }
  return { kind: "missing", problems: [{ code: "missing", path: "", message: "there is no presence file" }] };
}

/** Reads and parses `path`. A syntax error may be a write in progress, so it is retried for `SAVE_GRACE_MS`. */
export async function readWithRetry(
  path: string,
): Promise<{ content: FileReadResult; parsed: ParseResult }> {
  const deadlineMs = performance.now() + SAVE_GRACE_MS;
  while (true) {
    const content = readPresenceFile(path);
    const parsed = parseFileContent(content, Date.now());
    if (!hasSyntaxError(parsed) || performance.now() >= deadlineMs) return { content, parsed };
    await delay(SAVE_RETRY_MS);
  }
}

/** Follows the symlinks in the last component of `path`. Unlike realpath(3), it accepts a dangling link. */
export function resolveSymlinks(path: string): string {
  for (let depth = 0; depth < MAX_SYMLINK_DEPTH; depth++) {
    const target = tryOrUndefined(() => Deno.readLinkSync(path));
    if (target === undefined) break;
    // A ".." in `target` is relative to the real parent directory, which may itself be a symlink.
    path = resolve(tryOrUndefined(() => Deno.realPathSync(dirname(path))) ?? dirname(path), target);
  }
  return path;
}
