import type { JetStreamClient } from "@nats-io/jetstream";
import { type KV, Kvm } from "@nats-io/kv";
import type { SnapshotSource } from "../presence/snapshot.ts";
import type { Snapshot } from "../presence/types.ts";
import { readClock, startInterval, TICK_MS, waitForAbort } from "../util/timers.ts";
import { BUCKET, formatRelayUrl, type RelayConfig } from "./config.ts";
import { startSyncLoop } from "./connection.ts";
import * as replica from "./replica_state.ts";
import { parseRelayedValue } from "./value.ts";

/** Longer than the publisher's heartbeat interval, so that each value is read once while the watch works. */
const POLL_INTERVAL_MS = 1500;

const EMPTY_KEY = "nothing is published under this key; check that --publish has the same broker and key";
const INVALID_VALUE = "the key's value is not a valid snapshot; allow only `serve --publish` to write it";

/** Polls the key. A NATS watch only triggers an earlier read, because it can stall or replay a backlog. */
function subscribeToKey(
  config: RelayConfig,
  onRead: (read: replica.KeyRead) => unknown,
  signal: AbortSignal,
) {
  let watch: ReturnType<KV["watch"]> | undefined;
  let notifiedAtMs = 0;
  let lastRevision: number | undefined;

  function stopWatch(): void {
    watch?.then((entries) => entries.stop(), () => {});
    watch = undefined;
  }

  async function restartWatch(bucket: KV): Promise<void> {
    stopWatch();
    notifiedAtMs = performance.now();
    watch = bucket.watch({ key: config.key, headers_only: true });
    for await (const _entry of await watch) {
      notifiedAtMs = performance.now();
      requestSync();
    }
  }

  function onError(reason: string): void {
    stopWatch();
    onRead({ reason });
  }

  async function syncKey(client: JetStreamClient): Promise<unknown> {
    const requestedAt = readClock();
    const bucket = await new Kvm(client).open(BUCKET);
    const entry = await bucket.get(config.key).catch((error) => {
      if (error.name !== "StreamNotFoundError") throw error;
    });
    if (entry?.operation !== "PUT") return onError(EMPTY_KEY);
    const isWatchStalled = entry.revision !== lastRevision &&
      performance.now() - notifiedAtMs > POLL_INTERVAL_MS;
    if (!watch || isWatchStalled) restartWatch(bucket).catch(() => {/* A failed watch counts as stalled. */});
    lastRevision = entry.revision;
    const snapshot = parseRelayedValue(entry.value);
    return onRead(snapshot ? { snapshot, requestedAt } : { reason: INVALID_VALUE });
  }

  const requestSync = startSyncLoop(config, POLL_INTERVAL_MS, { syncKey, onError }, signal);
}

/** Creates a source that emits a snapshot after each read of the key, and when a timeout expires. */
export function createReplicaSource(
  config: RelayConfig,
  staleTimeoutMs?: number,
  subscribe = subscribeToKey,
): SnapshotSource {
  let state = replica.INITIAL_STATE;
  let wasPublisherAlive = false;
  let onSnapshot: (snapshot: Snapshot) => unknown;

  function emitSnapshot(now = readClock()): unknown {
    wasPublisherAlive = replica.isPublisherAlive(state, now);
    return onSnapshot(replica.createReplicaSnapshot(state, now, staleTimeoutMs));
  }

  function refresh(): void {
    if (wasPublisherAlive !== replica.isPublisherAlive(state, readClock())) emitSnapshot();
  }

  return {
    name: formatRelayUrl(config),
    run(listener, signal): Promise<void> {
      onSnapshot = listener;
      emitSnapshot();
      subscribe(config, (read) => {
        state = replica.applyKeyRead(state, read, readClock());
        return emitSnapshot();
      }, signal);
      startInterval(TICK_MS, refresh, signal);
      return waitForAbort(signal);
    },
    getNowMs: () => replica.getPublisherNowMs(state, readClock()),
    refresh,
  };
}
