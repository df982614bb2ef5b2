import { FILE_LIMITS, type JsonLimits, parseJson } from "../presence/json.ts";
import { parseDocument } from "../presence/parse.ts";
import { getProblemKey, MAX_MESSAGE_LENGTH, MAX_PROBLEMS } from "../presence/problem.ts";
import { isJsonObject } from "../presence/schema.ts";
import { createSourceLostSnapshot } from "../presence/snapshot.ts";
import { formatTimestamp, getTimestampMs } from "../presence/timestamp.ts";
import type { Problem, Snapshot } from "../presence/types.ts";

/** A snapshot nests a whole presence file one level deeper, and adds its problems. */
const LIMITS: JsonLimits = { maxBytes: FILE_LIMITS.maxBytes + 64 * 1024, maxDepth: FILE_LIMITS.maxDepth + 1 };

export const CONFLICT = "two publishers write to this key; stop one, or give each its own key in the URL";

/** Encodes the value that a publisher stores during a conflict. No other stored value has `source_lost`. */
export function encodeConflictValue(nowMs: number): Uint8Array {
  return new TextEncoder().encode(JSON.stringify(createSourceLostSnapshot(CONFLICT, nowMs)));
}

/** Accepts an unknown `code`, because the publisher may be a later release. */
function isProblem(value: unknown): value is Problem {
  if (!isJsonObject(value) || typeof value.code !== "string" || !/^\w{1,40}$/.test(value.code)) return false;
  const texts = [value.path, value.message, value.command ?? ""];
  return texts.every((text) => typeof text === "string" && text.length <= MAX_MESSAGE_LENGTH);
}

function pickProblemFields({ code, path, message, command }: Problem): Problem {
  return { code, path, message, ...(command && { command }) };
}

/** Parses a stored snapshot and validates its `presence` again. Returns undefined if `bytes` is invalid. */
export function parseRelayedValue(bytes: Uint8Array): Snapshot | undefined {
  const json = parseJson(bytes, "the value", LIMITS);
  if (json.problem || !isJsonObject(json.value)) return undefined;
  const { type, now, status, away_at, presence, raw, problems } = json.value;
  const [nowMs, awayAtMs] = [getTimestampMs(now), getTimestampMs(away_at)];
  if (type !== "snapshot" || nowMs === null) return undefined;
  if (!Array.isArray(problems) || !problems.every(isProblem)) return undefined;

  const result = presence === null ? undefined : parseDocument(presence, Infinity);
  if (result && (result.kind !== "valid" || awayAtMs === null)) return undefined;
  const validStatuses: unknown[] = result ? ["active", "idle", "away"] : ["away", "unknown"];
  if (!validStatuses.includes(status)) return undefined;

  const relayedKeys = new Set(problems.map(getProblemKey));
  const newProblems = result?.problems.filter((problem) => !relayedKeys.has(getProblemKey(problem))) ?? [];
  return {
    type,
    now: formatTimestamp(nowMs),
    status,
    away_at: result ? formatTimestamp(awayAtMs!) : null,
    presence: result?.presence ?? null,
    raw: isJsonObject(raw) ? raw : null,
    problems: [...newProblems, ...problems.map(pickProblemFields)].slice(0, MAX_PROBLEMS),
  } as Snapshot;
}
