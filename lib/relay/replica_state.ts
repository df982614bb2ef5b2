// A stored snapshot may be of any age, so a replica reports its status only while its `now` keeps increasing.
import {
  applyParseResult,
  createInitialState,
  createSnapshot,
  createSourceLostSnapshot,
} from "../presence/snapshot.ts";
import { formatTimestamp } from "../presence/timestamp.ts";
import type { Snapshot } from "../presence/types.ts";
import type { ClockReading } from "../util/timers.ts";
import { CONFLICT } from "./value.ts";

const HEARTBEAT_TIMEOUT_MS = 4000;

const PUBLISHER_TIMEOUT = "the broker responds, but there is no heartbeat from the publisher; " +
  "check that Timmy's host is on and runs `serve --publish`";
const BROKER_TIMEOUT = `the broker has not responded for ${HEARTBEAT_TIMEOUT_MS / 1000} s`;

/** `requestedAt` precedes the request, because a response can stay buffered during a system suspend. */
export type KeyRead = { snapshot: Snapshot; requestedAt: ClockReading } | { reason: string };

export interface ReplicaState {
  readonly lastRead: KeyRead;
  /** The snapshot of the last heartbeat. Before the first heartbeat, it is the stored snapshot. */
  readonly snapshot?: Snapshot;
  readonly heartbeatAt?: ClockReading;
  /** When a new conflict value was last read. It overrides heartbeats, which may be from either publisher. */
  readonly conflictAt?: ClockReading;
}

export const INITIAL_STATE: ReplicaState = { lastRead: { reason: "not connected to the broker yet" } };

/** Checks both clocks: the monotonic clock may stop during a system suspend, and the wall clock may be set back. */
function isRecent(time: ClockReading | undefined, now: ClockReading): boolean {
  if (!time) return false;
  return Math.max(now.wallMs - time.wallMs, now.monotonicMs - time.monotonicMs) < HEARTBEAT_TIMEOUT_MS;
}

/** Counts `read` as a heartbeat if the previous read is recent and the snapshot's `now` has increased since. */
export function applyKeyRead(state: ReplicaState, read: KeyRead, now: ClockReading): ReplicaState {
  if ("reason" in read) return { ...state, lastRead: read };
  const { lastRead } = state;
  if (read.snapshot.problems[0]?.code === "source_lost") {
    const isUnchanged = "snapshot" in lastRead && lastRead.snapshot.now === read.snapshot.now;
    return { ...state, lastRead: read, conflictAt: isUnchanged ? state.conflictAt : now };
  }
  const isHeartbeat = "snapshot" in lastRead && isRecent(lastRead.requestedAt, now) &&
    Date.parse(read.snapshot.now) > Date.parse(lastRead.snapshot.now);
  if (isHeartbeat) return { ...state, lastRead: read, snapshot: read.snapshot, heartbeatAt: now };
  return { ...state, lastRead: read, snapshot: state.heartbeatAt ? state.snapshot : read.snapshot };
}

export function isPublisherAlive({ heartbeatAt, conflictAt }: ReplicaState, now: ClockReading): boolean {
  return isRecent(heartbeatAt, now) && !isRecent(conflictAt, now);
}

/** Extrapolates the publisher's wall clock from the last heartbeat. Before the first, it returns `now.wallMs`. */
export function getPublisherNowMs({ snapshot, heartbeatAt }: ReplicaState, now: ClockReading): number {
  if (!heartbeatAt) return now.wallMs;
  return Date.parse(snapshot!.now) + Math.floor(now.monotonicMs - heartbeatAt.monotonicMs);
}

/** Recomputes the status at `snapshot.now`. A later time would ignore writes that have not arrived yet. */
function applyStaleTimeout(snapshot: Snapshot, staleTimeoutMs?: number): Snapshot {
  const { status, away_at, presence, problems } = snapshot;
  const now = { wallMs: Date.parse(snapshot.now), monotonicMs: 0 };
  // `away` before `away_at` means that the publisher's wall clock was set back, so it cannot measure the timeout.
  if (!staleTimeoutMs || !presence || (status === "away" && now.wallMs <= Date.parse(away_at!))) {
    return snapshot;
  }
  const result = { kind: "valid" as const, presence, problems, incomplete: [] };
  return createSnapshot(applyParseResult(createInitialState(staleTimeoutMs), result, now), now);
}

/** Returns the snapshot to serve at `now`. `staleTimeoutMs` overrides the publisher's stale timeout. */
export function createReplicaSnapshot(
  state: ReplicaState,
  now: ClockReading,
  staleTimeoutMs?: number,
): Snapshot {
  const { lastRead } = state;
  const nowMs = getPublisherNowMs(state, now);
  const snapshot = state.snapshot && applyStaleTimeout(state.snapshot, staleTimeoutMs);
  if (isPublisherAlive(state, now)) return { ...snapshot!, now: formatTimestamp(nowMs) };
  if (isRecent(state.conflictAt, now)) return createSourceLostSnapshot(CONFLICT, nowMs, snapshot);
  if ("reason" in lastRead) return createSourceLostSnapshot(lastRead.reason, nowMs, snapshot);
  const message = isRecent(lastRead.requestedAt, now) ? PUBLISHER_TIMEOUT : BROKER_TIMEOUT;
  return createSourceLostSnapshot(message, nowMs, snapshot);
}
