// @ts-nocheck: tests are untyped
// Runs random writes, clock steps and outages through the real file source, replica and client, on fake time.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseFileContent } from "../../lib/file/read.ts";
import { createReplicaSource } from "../../lib/relay/replica.ts";
import { encodeConflictValue, parseRelayedValue } from "../../lib/relay/value.ts";
import { createFileSource } from "../../lib/service/file_source.ts";
import { readClock } from "../../lib/util/timers.ts";
import { connect } from "../../lib/client/client.ts";
import { installFakeTime } from "../support/fake_time.ts";
import { addSignOff, createPresence, encodeContent } from "../support/files.ts";
import { PROPERTY_OPTIONS } from "../support/oracle.ts";

const STALE_TIMEOUT_MS = 20_000;
/** The documented upper bounds. */
const MAX_DELAY_MS = { tick: 750, heartbeatTimeout: 4000, socketTimeout: 35_500, clockSetBack: 60_000 };
const TICK_MS = 250;

const createAction = (name, ...values) => fc.constantFrom(...values).map((value) => [name, value]);

const actionLists = fc.array(
  fc.oneof(
    createAction("writeFile", "active", "idle", "signOff", "delete", "malformed"),
    { arbitrary: createAction("waitSeconds", 1, 2, 3, 5, 10, 30), weight: 3 },
    createAction("stepPublisherClock", -400_000, 400_000),
    createAction("setPublisherUp", true, true, false),
    createAction("setConflict", true, false, false),
    createAction("setBrokerUp", true, true, false),
    createAction("changeStore", "backup", "restore", "empty", "malformed"),
    createAction("setReplicaState", "running", "running", "suspended", "restarted"),
    createAction("setSocketState", "open", "closed", "stalled"),
  ),
  { minLength: 25, maxLength: 50 },
);

/** Runs a file source on a fake watcher. `emitDocument(null)` simulates a missing file. */
function startFileSource(onSnapshot, signal) {
  const source = {};
  function startFakeWatcher(_path, onChange) {
    source.emitDocument = (document) => {
      const content = document === null
        ? { kind: "missing" }
        : { kind: "bytes", bytes: encodeContent(document), changedAtMs: Date.now() };
      onChange(parseFileContent(content, Date.now()));
    };
    return { poll() {}, readNow() {}, stopped: Promise.resolve() };
  }
  createFileSource({ path: "", staleTimeoutMs: STALE_TIMEOUT_MS }, startFakeWatcher)
    .run((snapshot) => onSnapshot(source.snapshot = snapshot), signal);
  return source;
}

/** Simulates a publisher, a broker, a replica and its client. Only the publisher's wall clock is ever offset. */
function startSimulation(signal) {
  const state = {
    isPublisherUp: true,
    isBrokerUp: true,
    hasConflict: false,
    isReplicaSuspended: false,
    socketState: "open",
    clockOffsetMs: 0,
    offsetAtLastWriteMs: 0,
  };
  let clientStatus = "unknown";
  let storedValue, backupValue, replica, socket;
  /** True from a put by the publisher until the replica reads the key, or the store or the connection changes. */
  let hasUnreadPut = false;
  let lastReadAtMs, lastHeartbeatAtMs;

  function sendToClient(message) {
    if (state.socketState !== "open" || state.isReplicaSuspended) return;
    socket?.onmessage?.({ data: JSON.stringify({ ...message, now: new Date(replica.getNowMs()) }) });
  }

  function readKey() {
    if (state.isReplicaSuspended) return;
    if (
      state.isBrokerUp && hasUnreadPut && performance.now() - lastReadAtMs < MAX_DELAY_MS.heartbeatTimeout
    ) {
      lastHeartbeatAtMs = performance.now();
    }
    hasUnreadPut = false;
    lastReadAtMs = state.isBrokerUp ? performance.now() : -Infinity;
    const snapshot = state.isBrokerUp && storedValue && parseRelayedValue(storedValue);
    replica.onRead(snapshot ? { snapshot, requestedAt: readClock() } : { reason: "no snapshot" });
  }

  function startReplica() {
    const instance = createReplicaSource(
      { servers: [] },
      undefined,
      (_config, onRead) => instance.onRead = onRead,
    );
    replica = instance;
    lastReadAtMs = lastHeartbeatAtMs = -Infinity;
    instance.run((snapshot) => {
      instance.snapshot = snapshot;
      if (instance === replica) sendToClient(snapshot);
    }, signal);
  }

  function putValue(bytes) {
    storedValue = bytes;
    hasUnreadPut = true;
    readKey();
  }

  /** All roles share one fake clock, so this adds the publisher's clock offset to each timestamp. */
  function publishSnapshot({ presence, away_at, ...fields }) {
    if (!state.isPublisherUp || !state.isBrokerUp) return;
    const addOffset = (time) => time && new Date(new Date(time).getTime() + state.offsetAtLastWriteMs);
    presence &&= {
      ...presence,
      liveness: addOffset(presence.liveness),
      left_at: addOffset(presence.left_at),
    };
    const value = { ...fields, now: addOffset(Date.now()), away_at: addOffset(away_at), presence };
    if (!state.hasConflict) return putValue(encodeContent(value));
    putValue(encodeConflictValue(value.now.getTime()));
    if (state.isReplicaSuspended) return;
    // The second publisher has not detected the conflict, and its status is wrong.
    const status = value.status === "away" ? "active" : "away";
    const now = new Date(value.now.getTime() + 1);
    putValue(encodeContent({ ...value, status, now, away_at: now, presence: createPresence() }));
  }

  /** A suspended replica also observes the disconnect, before any later response. */
  function disconnectReplica() {
    hasUnreadPut = false;
    lastReadAtMs = -Infinity;
    replica.onRead({ reason: "disconnected" });
  }

  startReplica();
  const publisher = startFileSource(publishSnapshot, signal);
  publisher.emitDocument(null);
  setInterval(() => publishSnapshot(publisher.snapshot), 1000);
  setInterval(readKey, 1500);
  setInterval(() => sendToClient({ type: "heartbeat" }), 15_000);

  class FakeWebSocket {
    constructor() {
      socket = this;
      setTimeout(() => state.socketState === "closed" ? this.onclose?.() : sendToClient(replica.snapshot), 1);
    }
    close() {}
  }
  connect("http://replica.example/", ({ snapshot }) => clientStatus = snapshot?.status ?? "unknown", {
    WebSocket: FakeWebSocket,
    signal,
  });

  return {
    getStatuses: () => ({
      publisher: publisher.snapshot.status,
      replica: replica.snapshot.status,
      client: clientStatus,
    }),
    isClientDisconnected: () => state.socketState !== "open" || state.isReplicaSuspended,
    getHeartbeatAgeMs: () => performance.now() - lastHeartbeatAtMs,
    writeFile(kind) {
      if (kind === "malformed") return publisher.emitDocument("{");
      state.offsetAtLastWriteMs = state.clockOffsetMs;
      const presence = createPresence(kind === "idle" ? "" : "x");
      publisher.emitDocument(kind === "delete" ? null : kind === "signOff" ? addSignOff(presence) : presence);
    },
    stepPublisherClock: (stepMs) => state.clockOffsetMs += stepMs,
    setPublisherUp: (isUp) => state.isPublisherUp = isUp,
    setConflict: (hasConflict) => state.hasConflict = hasConflict,
    setBrokerUp(isUp) {
      state.isBrokerUp = isUp;
      if (!isUp) disconnectReplica();
    },
    changeStore(operation) {
      if (operation === "backup") return backupValue = storedValue;
      storedValue = { restore: backupValue, malformed: encodeContent("{") }[operation];
      hasUnreadPut = false;
      if (operation === "restore") disconnectReplica();
    },
    setReplicaState(replicaState) {
      state.isReplicaSuspended = replicaState === "suspended";
      if (replicaState === "restarted") startReplica();
      sendToClient(replica.snapshot);
    },
    setSocketState(socketState) {
      state.socketState = socketState;
      if (socketState === "closed") socket.onclose?.();
      // When a stall ends, TCP delivers the buffered snapshot.
      sendToClient(replica.snapshot);
    },
  };
}

/** Computes the correct status without the code under test, and records when each status was last correct. */
function createReferenceModel() {
  let writtenStatus = "away";
  let writtenAtMs = 0;
  const lastCorrectAtMs = {};
  return {
    writeFile(kind) {
      if (kind === "malformed") return;
      writtenStatus = ["signOff", "delete"].includes(kind) ? "away" : kind;
      writtenAtMs = performance.now();
    },
    recordStatus() {
      const isStale = performance.now() - writtenAtMs > STALE_TIMEOUT_MS;
      lastCorrectAtMs[isStale ? "away" : writtenStatus] = performance.now();
    },
    wasCorrectWithin: (status, delayMs) => performance.now() - lastCorrectAtMs[status] <= delayMs,
  };
}

function assertInvariants(simulation, model) {
  const statuses = simulation.getStatuses();
  // A value can be stored for one heartbeat timeout before it is read, and served for another.
  const replicaDelayMs = MAX_DELAY_MS.tick + 2 * MAX_DELAY_MS.heartbeatTimeout;
  const maxDelaysMs = {
    publisher: MAX_DELAY_MS.tick,
    replica: replicaDelayMs,
    client: replicaDelayMs + (simulation.isClientDisconnected() ? MAX_DELAY_MS.socketTimeout : 0),
  };
  for (const [role, status] of Object.entries(statuses)) {
    assert.ok(
      status === "unknown" || model.wasCorrectWithin(status, maxDelaysMs[role]),
      `${role} reports ${status}`,
    );
  }
  if (simulation.getHeartbeatAgeMs() > MAX_DELAY_MS.heartbeatTimeout + TICK_MS) {
    assert.equal(statuses.replica, "unknown", "the heartbeat timeout has expired");
  }
}

Deno.test("the publisher, the replica and the client report the reference model's status or unknown", async () => {
  const realFetch = fetch;
  const observedCases = new Set();
  globalThis.fetch = () => Promise.reject(new Error("the simulation supports only WebSocket"));
  const property = fc.asyncProperty(actionLists, async (actions) => {
    using clock = installFakeTime();
    const simulation = startSimulation(clock.signal);
    const model = createReferenceModel();
    for (const [name, value] of actions) {
      model.recordStatus();
      simulation[name]?.(value);
      model[name]?.(value);
      const tickCount = name === "waitSeconds" ? value * 1000 / TICK_MS : 1;
      for (let tick = 0; tick < tickCount; tick++) {
        model.recordStatus();
        clock.tick(TICK_MS);
        await Promise.resolve();
        model.recordStatus();
        assertInvariants(simulation, model);
        for (const entry of Object.entries(simulation.getStatuses())) observedCases.add(entry.join(" "));
      }
    }
  });
  await fc.assert(property, { ...PROPERTY_OPTIONS, numRuns: 100 }).finally(() =>
    globalThis.fetch = realFetch
  );
  // Each of the 3 roles must have reported each of the 4 statuses.
  assert.equal(observedCases.size, 12, [...observedCases].join());
});

Deno.test("the file source reports away within 60 s of the stale timeout, under any wall clock steps", async () => {
  const clockStepLists = fc.array(fc.tuple(fc.integer({ min: -7_200_000, max: 7_200_000 }), fc.nat(30_000)), {
    minLength: 4,
  });
  await fc.assert(
    fc.property(clockStepLists, (clockSteps) => {
      using clock = installFakeTime();
      const source = startFileSource(() => {}, clock.signal);
      source.emitDocument(createPresence());
      for (const [stepMs, waitMs] of clockSteps) {
        clock.stepWallClock(stepMs);
        clock.tick(waitMs + MAX_DELAY_MS.tick);
        if (performance.now() > STALE_TIMEOUT_MS + MAX_DELAY_MS.clockSetBack + MAX_DELAY_MS.tick) {
          assert.equal(source.snapshot.status, "away");
        }
      }
    }),
    { ...PROPERTY_OPTIONS, numRuns: 50 },
  );
});
