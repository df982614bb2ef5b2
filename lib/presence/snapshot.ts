import type { ClockReading } from "../util/timers.ts";
import type { ParseResult } from "./parse.ts";
import { MAX_PROBLEMS } from "./problem.ts";
import type { JsonObject } from "./schema.ts";
import { DEFAULT_STALE_TIMEOUT_MS, formatTimestamp, getSignOffMs, MAX_CLOCK_SKEW_MS } from "./timestamp.ts";
import type { Presence, Problem, Snapshot, Status } from "./types.ts";

/** The state that successive parse results build up. */
export interface PresenceState {
  readonly staleTimeoutMs: number;
  /** The last valid document, which an invalid file does not replace. */
  readonly presence: Presence | null;
  readonly raw: JsonObject | null;
  readonly problems: Problem[];
  readonly isMissing: boolean;
  /** The last `liveness`, the monotonic time at which it was first read, and the time of that write, if known. */
  readonly liveness?: { value: string; sinceMonotonicMs: number; changedAtMs?: number };
}

export function createInitialState(staleTimeoutMs = DEFAULT_STALE_TIMEOUT_MS): PresenceState {
  return { staleTimeoutMs, presence: null, raw: null, problems: [], isMissing: false };
}

export function applyParseResult(
  state: PresenceState,
  result: ParseResult,
  now: ClockReading,
  changedAtMs?: number,
): PresenceState {
  const retained = result.kind === "invalid" ? state.presence : null;
  const presence = result.kind === "valid" ? result.presence : retained;
  const isNewLiveness = presence && presence.liveness !== state.liveness?.value;
  return {
    ...state,
    presence,
    raw: result.kind === "other_version" ? result.raw : null,
    problems: result.problems,
    isMissing: result.kind === "missing",
    liveness: isNewLiveness
      ? { value: presence.liveness, sinceMonotonicMs: now.monotonicMs, changedAtMs }
      : state.liveness,
  };
}

function getAwayAtMs(state: PresenceState, presence: Presence): number {
  return getSignOffMs(presence) ?? Date.parse(presence.liveness) + state.staleTimeoutMs;
}

export function getStatus(state: PresenceState, now: ClockReading): Status {
  const { presence } = state;
  if (!presence) return state.isMissing ? "away" : "unknown";
  if (getSignOffMs(presence) !== null || now.wallMs > getAwayAtMs(state, presence)) return "away";
  // A wall clock that was set back must not extend the stale timeout.
  const unchangedMs = now.monotonicMs - state.liveness!.sinceMonotonicMs;
  if (unchangedMs > state.staleTimeoutMs + MAX_CLOCK_SKEW_MS) return "away";
  return /\S/.test(presence.current_focus) ? "active" : "idle";
}

/** Returns a problem if `liveness` was already stale when it was written, at `changedAtMs`. */
export function findPastLiveness(
  state: PresenceState,
  liveness: string,
  changedAtMs: number,
): Problem | undefined {
  if (changedAtMs - Date.parse(liveness) <= Math.max(state.staleTimeoutMs, MAX_CLOCK_SKEW_MS)) {
    return undefined;
  }
  const message =
    `liveness "${liveness}" was already stale at the time of the write (${formatTimestamp(changedAtMs)}); ` +
    "check the writer's clock and time zone (a common cause is local time with the suffix Z)";
  return { code: "past_liveness", path: "/liveness", message };
}

export function createSnapshot(state: PresenceState, now: ClockReading): Snapshot {
  const { presence, raw, liveness } = state;
  const pastLiveness = presence && liveness?.changedAtMs &&
    findPastLiveness(state, liveness.value, liveness.changedAtMs);
  return {
    type: "snapshot",
    now: formatTimestamp(now.wallMs),
    status: getStatus(state, now),
    away_at: presence && formatTimestamp(getAwayAtMs(state, presence)),
    presence,
    raw,
    problems: pastLiveness ? [pastLiveness, ...state.problems].slice(0, MAX_PROBLEMS) : state.problems,
  } as Snapshot;
}

/** Returns a snapshot with the status unknown and a `source_lost` problem. It keeps the content of `last`. */
export function createSourceLostSnapshot(message: string, nowMs: number, last?: Snapshot): Snapshot {
  const { away_at = null, presence = null, raw = null } = last ?? {};
  const lost: Problem = { code: "source_lost", path: "", message };
  const problems = [lost, ...last?.problems ?? []].slice(0, MAX_PROBLEMS);
  return {
    type: "snapshot",
    now: formatTimestamp(nowMs),
    status: "unknown",
    away_at,
    presence,
    raw,
    problems,
  };
}

/** Produces the snapshots that the service publishes, from the presence file or from the relay. */
export interface SnapshotSource {
  /** Identifies the source in the log. */
  readonly name: string;
  /**
   * Calls `onSnapshot` synchronously with the first snapshot, and again on every change. A promise that it returns
   * counts towards the source's throttle. Resolves when `signal` has aborted and the last snapshot is emitted.
   */
  run(onSnapshot: (snapshot: Snapshot) => unknown, signal: AbortSignal): Promise<void>;
  /** Returns the time on the clock that the snapshot's timestamps use. */
  getNowMs(): number;
  /** Emits any change that is due, without waiting for the next tick. */
  refresh(): void;
}
