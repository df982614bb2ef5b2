// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { applyKeyRead, createReplicaSnapshot, INITIAL_STATE } from "../../lib/relay/replica_state.ts";
import { encodeConflictValue, parseRelayedValue } from "../../lib/relay/value.ts";
import { createPresence } from "../support/files.ts";

const START_MS = Date.parse("2026-03-18T21:00:00Z");

const createClockReading = (wallElapsedMs, monotonicMs = wallElapsedMs) => ({
  wallMs: START_MS + wallElapsedMs,
  monotonicMs,
});

/** Applies a read at `now` of a snapshot that the publisher created `publishedMs` after `START_MS`. */
function applySnapshotRead(state, publishedMs, now) {
  const snapshot = {
    type: "snapshot",
    now: new Date(START_MS + publishedMs).toISOString(),
    status: "active",
    away_at: new Date(START_MS + 300_000).toISOString(),
    presence: createPresence(),
    raw: null,
    problems: [],
  };
  return applyKeyRead(state, { snapshot, requestedAt: now }, now);
}

const afterFirstRead = applySnapshotRead(INITIAL_STATE, -1000, createClockReading(0));
const afterHeartbeat = applySnapshotRead(afterFirstRead, 0, createClockReading(0));

const TIMEOUT_CASES = [
  ["3999 ms on both clocks", createClockReading(3999), "active"],
  ["4000 ms on both clocks", createClockReading(4000), "unknown"],
  ["a system suspend that stops the monotonic clock", createClockReading(3_600_000, 100), "unknown"],
  ["4000 ms during which the wall clock is set back", createClockReading(-3_600_000, 4000), "unknown"],
];

for (const [description, now, expected] of TIMEOUT_CASES) {
  Deno.test(`createReplicaSnapshot reports ${expected} when a heartbeat is followed by ${description}`, () => {
    assert.equal(createReplicaSnapshot(afterHeartbeat, now).status, expected);
  });

  Deno.test(`applyKeyRead gives ${expected} for two reads separated by ${description}`, () => {
    assert.equal(createReplicaSnapshot(applySnapshotRead(afterFirstRead, 0, now), now).status, expected);
  });
}

Deno.test("applyKeyRead counts no heartbeat unless the snapshot's now has increased", () => {
  const now = createClockReading(1000);
  for (const publishedMs of [-1000, -2000]) {
    assert.equal(
      createReplicaSnapshot(applySnapshotRead(afterFirstRead, publishedMs, now), now).status,
      "unknown",
    );
  }
});

function applyConflictRead(state, publishedMs, now) {
  const snapshot = parseRelayedValue(encodeConflictValue(START_MS + publishedMs));
  return applyKeyRead(state, { snapshot, requestedAt: now }, now);
}

for (const offsetMs of [-3_600_000, 3_600_000]) {
  Deno.test(`a conflict value with a clock offset of ${offsetMs} ms overrides heartbeats for 4 s`, () => {
    let state = applyConflictRead(afterHeartbeat, offsetMs, createClockReading(0));
    for (const elapsedMs of [1000, 2000, 3999]) {
      const now = createClockReading(elapsedMs);
      state = applySnapshotRead(state, elapsedMs, now);
      const { status, problems } = createReplicaSnapshot(state, now);
      assert.equal(status, "unknown");
      assert.match(problems[0].message, /two publishers/);
    }
    assert.equal(createReplicaSnapshot(state, createClockReading(4000)).status, "active");
  });
}

Deno.test("a conflict value that stops changing is reported as a missing heartbeat", () => {
  let state = afterHeartbeat;
  for (const elapsedMs of [0, 2000, 4000]) state = applyConflictRead(state, 1, createClockReading(elapsedMs));
  const { presence, problems } = createReplicaSnapshot(state, createClockReading(4000));
  assert.equal(problems.length, 1);
  assert.match(problems[0].message, /no heartbeat/);
  assert.deepEqual(presence, afterHeartbeat.snapshot.presence);
});
