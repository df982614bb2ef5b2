import { JetStreamApiCodes, type JetStreamApiError, type JetStreamClient } from "@nats-io/jetstream";
import { type KV, Kvm } from "@nats-io/kv";
import { waitForAbort, withTimeout } from "../util/timers.ts";
import { BUCKET, formatRelayUrl, type RelayConfig } from "./config.ts";
import { startSyncLoop } from "./connection.ts";
import { CONFLICT, encodeConflictValue, parseRelayedValue } from "./value.ts";

const HEARTBEAT_INTERVAL_MS = 1000;
const FLUSH_TIMEOUT_MS = 1000;
/** How long a conflict lasts after the last put of another publisher. It spans two of its heartbeats. */
const CONFLICT_TIMEOUT_MS = 2500;

const BUCKET_OPTIONS = {
  history: 1,
  // Hosted NATS rejects a bucket without a size limit. This fits 12 snapshots of the maximum size.
  max_bytes: 4 * 1024 * 1024,
  // A direct read can be served by a cluster node with stale data.
  allow_direct: false,
};

export interface PublisherOptions {
  getValue(): Uint8Array;
  /** Reports the current state of `topic`. The caller logs `message` only when it changes. */
  log(topic: string, message: string): void;
}

/**
 * Puts `getValue()` in the key after each call of `notifyChange`, and every second as a heartbeat. After `signal`
 * aborts, `stopped` resolves when the newest value is stored or `FLUSH_TIMEOUT_MS` has elapsed.
 */
export function startPublisher(
  config: RelayConfig,
  { getValue, log }: PublisherOptions,
  signal: AbortSignal,
) {
  const url = formatRelayUrl(config);
  const replicas = config.servers.length >= 3 ? 3 : 1;
  const syncLoop = new AbortController();
  /** Cleared on any error, so that the next sync recreates a deleted bucket. */
  let lastPut: { bucket: KV; sequence: number; version: number } | undefined;
  let latestVersion = 0;
  let conflictAtMs = -Infinity;
  let onFlushed: (() => void) | undefined;

  const hasConflict = () => performance.now() - conflictAtMs < CONFLICT_TIMEOUT_MS;

  /** Puts the current value. If `previousSeq` is given and the key has changed since, it first finds out why. */
  async function putValue(bucket: KV, previousSeq?: number): Promise<number> {
    try {
      const bytes = hasConflict() ? encodeConflictValue(Date.now()) : getValue();
      return await bucket.put(config.key, bytes, { previousSeq });
    } catch (error) {
      if ((error as JetStreamApiError).code !== JetStreamApiCodes.StreamWrongLastSequence) throw error;
      // A lower revision means that the broker lost a put, and an invalid value is not from a publisher.
      const entry = await bucket.get(config.key);
      if (entry && entry.revision > previousSeq! && parseRelayedValue(entry.value)) {
        conflictAtMs = performance.now();
      } else log("key", `restored ${url} after another client or the broker changed it`);
      return putValue(bucket);
    }
  }

  async function syncKey(client: JetStreamClient): Promise<void> {
    const bucket = lastPut?.bucket ?? await new Kvm(client).create(BUCKET, { ...BUCKET_OPTIONS, replicas });
    const version = latestVersion;
    lastPut = { bucket, version, sequence: await putValue(bucket, lastPut?.sequence) };
    log("broker", hasConflict() ? `not published (${url}): ${CONFLICT}` : `published (${url})`);
    if (version === latestVersion) onFlushed?.();
  }

  function onError(message: string): void {
    lastPut = undefined;
    log("broker", `not published (${url}): ${message}`);
  }

  async function flushAndDisconnect(): Promise<void> {
    if (lastPut?.version !== latestVersion) {
      await withTimeout(FLUSH_TIMEOUT_MS, new Promise<void>((resolve) => onFlushed = resolve));
    }
    syncLoop.abort();
  }

  function notifyChange(): void {
    latestVersion++;
    requestSync();
  }

  const requestSync = startSyncLoop(config, HEARTBEAT_INTERVAL_MS, { syncKey, onError }, syncLoop.signal);
  return { notifyChange, stopped: waitForAbort(signal).then(flushAndDisconnect) };
}
