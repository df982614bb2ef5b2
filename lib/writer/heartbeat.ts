// The content of a heartbeat, and the inactivity timeout that pauses heartbeats. These functions are pure.
import process from "node:process";
import { parseJson } from "../presence/json.ts";
import { findKeyAlias } from "../presence/normalize.ts";
import { type JsonObject, schema } from "../presence/schema.ts";
import { serializeDocument } from "../presence/serialize.ts";
import { formatTimestamp } from "../presence/timestamp.ts";
import type { Inactivity, Run } from "./run_registry.ts";

export function getChecksum(bytes: Uint8Array): number {
  // A static import of node:zlib would add to the start-up time of every `update`.
  return process.getBuiltinModule("node:zlib").crc32(bytes);
}

/**
 * Returns the time since the last report. Content that differs from `previous.checksum` is a report, whoever wrote it.
 * The time is a sum of intervals, so that a system suspend or a clock step adds at most one stale timeout.
 */
export function measureInactivity(
  bytes: Uint8Array,
  changedAtMs: number,
  previous: Inactivity | undefined,
  { nowMs, staleTimeoutMs }: { nowMs: number; staleTimeoutMs: number },
): Inactivity {
  const checksum = getChecksum(bytes);
  const { elapsedMs, measuredAtMs } = previous?.checksum === checksum
    ? previous
    : { elapsedMs: 0, measuredAtMs: changedAtMs };
  const intervalMs = Math.min(Math.max(nowMs - measuredAtMs, 0), staleTimeoutMs);
  return { checksum, elapsedMs: elapsedMs + intervalMs, measuredAtMs: nowMs };
}

export function isInactive({ inactivityTimeoutMs }: Run, { elapsedMs }: Inactivity): boolean {
  return inactivityTimeoutMs > 0 && elapsedMs >= inactivityTimeoutMs;
}

/** Changes only `liveness` in a valid file. Key aliases and invalid optional values stay as their writer left them. */
export function stampLiveness(bytes: Uint8Array, nowMs: number): Uint8Array | undefined {
  const { value: document } = parseJson(bytes, "presence file") as { value: JsonObject };
  const key = "liveness" in document ? "liveness" : findKeyAlias(schema, document, "liveness")!;
  return serializeDocument({ ...document, [key]: formatTimestamp(nowMs) });
}
