import { type FileWatcher, watchFile } from "../file/watch.ts";
import type { ParseResult } from "../presence/parse.ts";
import {
  applyParseResult,
  createInitialState,
  createSnapshot,
  getStatus,
  type SnapshotSource,
} from "../presence/snapshot.ts";
import type { Snapshot, Status } from "../presence/types.ts";
import { createTicker, readClock, TICK_MS } from "../util/timers.ts";

/** Wake-ups are nearly the whole cost of an idle service, so it ticks more slowly while no change is recent or due. */
const IDLE_TICK_MS = 750;
const IDLE_TIMEOUT_MS = 5000;

export interface FileSourceOptions {
  path: string;
  staleTimeoutMs?: number;
  /** Added to the `missing` problem: `hint` to its message, and `command` for the page to display. */
  onMissing?: { hint: string; command?: string };
}

function addMissingHint(result: ParseResult, onMissing: FileSourceOptions["onMissing"]): ParseResult {
  if (result.kind !== "missing" || !onMissing) return result;
  const [problem] = result.problems;
  const message = `${problem.message}; ${onMissing.hint}`;
  return { ...result, problems: [{ ...problem, message, command: onMissing.command }] };
}

/** Creates a source that emits a snapshot when the file changes, and when elapsed time changes the status. */
export function createFileSource(
  { path, staleTimeoutMs, onMissing }: FileSourceOptions,
  startWatcher = watchFile,
): SnapshotSource {
  let state = createInitialState(staleTimeoutMs);
  let emitted: { status: Status; awayAtMs: number; atMonotonicMs: number } | undefined;
  let tickedAtMs = Date.now();
  let watcher: FileWatcher;
  let ticker: ReturnType<typeof createTicker>;
  let onSnapshot: (snapshot: Snapshot) => unknown;

  function emitSnapshot(): unknown {
    const now = readClock();
    const snapshot = createSnapshot(state, now);
    const sent = onSnapshot(snapshot);
    emitted = {
      status: snapshot.status,
      awayAtMs: Date.parse(snapshot.away_at ?? ""),
      atMonotonicMs: now.monotonicMs,
    };
    ticker.setPeriod(TICK_MS);
    return sent;
  }

  function refresh(now = readClock()): void {
    const wasSuspended = now.wallMs - tickedAtMs > IDLE_TICK_MS + TICK_MS;
    if (!wasSuspended && getStatus(state, now) === emitted?.status) return;
    tickedAtMs = now.wallMs;
    // Read first, so that the status never becomes `away` while a newer write is unread.
    watcher.readNow();
    if (getStatus(state, readClock()) !== emitted?.status) emitSnapshot();
  }

  function handleTick(): void {
    const isRetryPending = watcher.poll();
    const now = readClock();
    refresh(now);
    tickedAtMs = now.wallMs;
    const { awayAtMs, atMonotonicMs } = emitted!;
    const isAwayDue = Math.abs(awayAtMs - now.wallMs) <= IDLE_TICK_MS;
    const isIdle = !isRetryPending && !isAwayDue && now.monotonicMs - atMonotonicMs >= IDLE_TIMEOUT_MS;
    ticker.setPeriod(isIdle ? IDLE_TICK_MS : TICK_MS);
  }

  return {
    name: path,
    run(listener, signal): Promise<void> {
      onSnapshot = listener;
      ticker = createTicker(handleTick, signal);
      watcher = startWatcher(path, (result, changedAtMs) => {
        state = applyParseResult(state, addMissingHint(result, onMissing), readClock(), changedAtMs);
        return emitSnapshot();
      }, signal);
      return watcher.stopped;
    },
    getNowMs: () => Date.now(),
    refresh,
  };
}
