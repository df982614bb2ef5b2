// Detects changes to a file. File system events give low latency, and polling catches the events that are lost.
import { basename, dirname } from "node:path";
import { delay } from "es-toolkit/promise";
import { hasSyntaxError, type ParseResult } from "../presence/parse.ts";
import { tryOrUndefined } from "../util/os_error.ts";
import { createThrottle } from "../util/throttle.ts";
import { runOnAbort, waitForAbort } from "../util/timers.ts";
import {
  type FileReadResult,
  isSameContent,
  parseFileContent,
  readPresenceFile,
  resolveSymlinks,
  SAVE_GRACE_MS,
  SAVE_RETRY_MS,
} from "./read.ts";

/** `ctime` has a resolution of 1 s (2 s on FAT), so a rewrite within this time may keep the fingerprint. */
const TIMESTAMP_RESOLUTION_MS = 2500;
/** Catches a change that updates no metadata, such as a write through mmap(2). */
const REREAD_INTERVAL_MS = 10_000;
const WORKER_DESCRIPTORS = 32;
const WORKER_SOURCE = `onmessage = async ({ data }) => {
  for await (const event of Deno.watchFs(data, { recursive: false })) postMessage(event);
};`;

function getFingerprint(path: string): string | undefined {
  const info = tryOrUndefined(() => Deno.statSync(path));
  return info && `${info.ino} ${info.size} ${info.mtime?.getTime()} ${info.ctime?.getTime()}`;
}

/** A recreated directory can reuse the inode number, so the ID includes the creation time. */
function getDirectoryId(directory: string): string {
  const { ino, birthtime } = Deno.statSync(directory);
  return `${directory} ${ino} ${birthtime?.getTime()}`;
}

type EventListener = (event: Deno.FsEvent) => void;

async function forwardEvents(
  watcher: Deno.FsWatcher,
  onEvent: EventListener,
  signal: AbortSignal,
): Promise<void> {
  for await (const event of watcher) {
    // An event proves that the watcher is not stalled, so that leaving the loop can close it.
    if (signal.aborted) break;
    onEvent(event);
  }
}

function watchInWorker(directories: string[], onEvent: EventListener): Worker {
  // A worker that starts without enough descriptors takes the service down, so throw EMFILE here instead.
  using descriptors = new DisposableStack();
  for (let count = 0; count < WORKER_DESCRIPTORS; count++) descriptors.use(Deno.openSync("/dev/null"));
  descriptors.dispose();
  const worker = new Worker(`data:text/javascript,${encodeURIComponent(WORKER_SOURCE)}`, { type: "module" });
  worker.onmessage = ({ data }) => onEvent(data);
  worker.onerror = (error) => error.preventDefault();
  worker.postMessage(directories);
  return worker;
}

/**
 * Returns a function that starts watching `path`, or starts again if `path` now resolves to other directories.
 * A FIFO can stall Deno's watcher undetectably, and a thread that then opens or closes one hangs. So only the first
 * watcher runs on the main thread, and each later one in its own worker.
 */
function createEventWatcher(path: string, onWrite: () => void, signal: AbortSignal): () => void {
  let watchedKey: string | undefined;
  let worker: Worker | undefined;
  runOnAbort(signal, () => worker?.terminate());

  function updateWatcher(): void {
    // rename(2) replaces the inode, so watch the parent directory, and that of a symlink's target.
    const files = [path, resolveSymlinks(path)];
    const names = files.map((file) => basename(file));
    const directories = [...new Set(files.map((file) => Deno.realPathSync(dirname(file))))];
    const key = [...names, ...directories.map(getDirectoryId)].join("/");
    if (key === watchedKey || signal.aborted) return;
    const handleEvent: EventListener = ({ kind, paths }) => {
      if (kind !== "access" && paths.some((changed) => names.includes(basename(changed)))) onWrite();
    };
    worker?.terminate();
    if (watchedKey) worker = watchInWorker(directories, handleEvent);
    else forwardEvents(Deno.watchFs(directories, { recursive: false }), handleEvent, signal).catch(() => {});
    watchedKey = key;
  }

  // If a watcher fails or cannot start, polling still detects every change.
  return () => tryOrUndefined(updateWatcher);
}

/** Returns a function that decides with one `stat` whether `path` must be read again. */
export function createChangeCheck(path: string): () => boolean {
  let fingerprint: string | undefined;
  let changedAtMs = -Infinity;
  let readAtMs = -Infinity;
  return () => {
    const [previous, nowMs] = [fingerprint, performance.now()];
    fingerprint = getFingerprint(path);
    if (fingerprint !== previous) changedAtMs = nowMs;
    if (readAtMs > changedAtMs + TIMESTAMP_RESOLUTION_MS && nowMs < readAtMs + REREAD_INTERVAL_MS) {
      return false;
    }
    readAtMs = nowMs;
    return true;
  };
}

export interface FileWatcher {
  /** Checks with one `stat` for a change that raised no event. Returns true if the next poll should come early. */
  poll(): boolean;
  /** Emits any change synchronously. */
  readNow(): void;
  /** Resolves when the signal has aborted and the last change is emitted. */
  stopped: Promise<void>;
}

/**
 * Calls `onChange` synchronously, and then on every change, provided that `poll` is called at least once a second.
 * `changedAtMs` is the time of the write, and is undefined in the first call.
 */
export function watchFile(
  path: string,
  onChange: (result: ParseResult, changedAtMs?: number) => unknown,
  signal: AbortSignal,
): FileWatcher {
  const mayHaveChanged = createChangeCheck(path);
  let emitted: FileReadResult | undefined;
  /** A failure that is not yet emitted, because it may be a write in progress. */
  let pending: { kind: FileReadResult["kind"]; sinceMs: number } | undefined;

  function readNow(): unknown {
    const content = readPresenceFile(path);
    if (emitted && isSameContent(content, emitted)) return pending = undefined;
    const nowMs = Date.now();
    const parsed = parseFileContent(content, nowMs);
    if (emitted && (content.kind !== "bytes" || hasSyntaxError(parsed))) {
      if (pending?.kind !== content.kind) pending = { kind: content.kind, sinceMs: performance.now() };
      if (performance.now() - pending.sinceMs < SAVE_GRACE_MS) return;
    }
    const changedAtMs = emitted && content.kind === "bytes"
      ? Math.min(content.changedAtMs, nowMs)
      : undefined;
    pending = undefined;
    emitted = content;
    return onChange(parsed, changedAtMs);
  }

  const scheduleRead = createThrottle(readNow, signal);
  const updateWatcher = createEventWatcher(path, scheduleRead, signal);
  updateWatcher();
  readNow();

  function poll(): boolean {
    // A read error such as EMFILE can clear, and a missing directory can appear, with the same fingerprint.
    if (mayHaveChanged() || pending || emitted?.kind !== "bytes") {
      scheduleRead();
      updateWatcher();
    }
    return pending !== undefined;
  }

  async function flushChanges(): Promise<void> {
    // The last write may be unread at shutdown, and a deletion may still be pending.
    const deadlineMs = performance.now() + 2 * SAVE_GRACE_MS;
    for (readNow(); pending && performance.now() < deadlineMs; readNow()) await delay(SAVE_RETRY_MS);
  }

  return { poll, readNow, stopped: waitForAbort(signal).then(flushChanges) };
}
