// Validates a document field by field, so that an invalid value costs only that value.
import { getNumber } from "./json.ts";
import { findKeyAlias, normalizeDocument } from "./normalize.ts";
import { createInvalidProblem, quoteValue } from "./problem.ts";
import { getMaxItems, isJsonObject, type JsonObject, type JsonSchema, schema, VERSION } from "./schema.ts";
import {
  canonicalizeTimestamp,
  formatTimestamp,
  getSignOffMs,
  getTimestampMs,
  lacksTimeZone,
  MAX_CLOCK_SKEW_MS,
  parseTimestamp,
} from "./timestamp.ts";
import type { Presence, Problem, RecentEvent } from "./types.ts";
import { matchesSchema } from "./validator.ts";

interface ValidationResult {
  /** Every part that passes the schema, with timestamps in UTC and events in order. */
  validFields: Partial<Presence>;
  /** Problems with required fields come first. */
  problems: Problem[];
  /** The names of the fields that are missing from `validFields`, or have lost items there. */
  incomplete: string[];
}

const FIELDS = Object.entries<JsonSchema>(schema.properties);

/** Collects problems. A file can repeat one 100,000 times, so repeats are only counted unless `listsRepeats`. */
class ProblemList {
  #entries = new Map<string | number, { problem: Problem; count: number }>();

  constructor(readonly listsRepeats: boolean) {}

  /** `cause` is the same for problems that one fix would remove. */
  add(cause: string, createProblem: () => Problem): void {
    const key = this.listsRepeats ? this.#entries.size : cause;
    const entry = this.#entries.get(key) ?? { problem: createProblem(), count: 0 };
    entry.count++;
    this.#entries.set(key, entry);
  }

  toArray(): Problem[] {
    return [...this.#entries.values()].map(({ problem, count }) =>
      count === 1 ? problem : { ...problem, message: `${problem.message} (${count} occurrences)` }
    );
  }
}

function describeExpected(rule: JsonSchema): string {
  if (rule.const !== undefined) return `the integer ${rule.const}`;
  if (rule.enum) return `one of ${rule.enum.join(", ")}`;
  if (rule.format) return 'a valid timestamp with a time zone, such as "2026-03-18T21:47:12Z"';
  if (rule.required) return `an object with the keys ${rule.required.join(", ")}`;
  return rule.type === "array" ? "an array" : "a string";
}

function isZoneless(actual: unknown, rule: JsonSchema): boolean {
  return rule.format !== undefined && typeof actual === "string" && lacksTimeZone(actual);
}

export function createMismatchProblem(path: string, actual: unknown, rule: JsonSchema): Problem {
  const quoted = actual === undefined ? "missing" : quoteValue(actual);
  const reason = isZoneless(actual, rule)
    ? `${quoted} has no time zone, or an ambiguous abbreviation; expected Z for UTC, or an offset such as +02:00`
    : `is ${quoted}; expected ${describeExpected(rule)}`;
  return createInvalidProblem(path, reason);
}

function validateItem(
  field: string,
  index: number,
  item: unknown,
  rule: JsonSchema,
  problems: ProblemList,
): boolean {
  if (matchesSchema(rule, item)) return true;
  if (!rule.properties || !isJsonObject(item)) {
    problems.add(`${field} item`, () => createMismatchProblem(`/${field}/${index}`, item, rule));
    return false;
  }
  for (const name in rule.properties) {
    const [fieldRule, value] = [rule.properties[name], item[name]];
    if (matchesSchema(fieldRule, value)) continue;
    problems.add(
      isZoneless(value, fieldRule) ? "zone" : name,
      () => createMismatchProblem(`/${field}/${index}/${name}`, value, fieldRule),
    );
  }
  return false;
}

/** Removes each field and item that violates the schema from `fields`, and returns the names of the affected fields. */
function removeInvalidParts(fields: JsonObject, problems: ProblemList): string[] {
  const incomplete: string[] = [];
  // The schema reads 1.0 as the integer 1.
  if (getNumber(fields.version) === VERSION) fields.version = VERSION;
  for (const [name, rule] of FIELDS) {
    const value = fields[name];
    if (matchesSchema(rule, value)) continue;
    if (value !== undefined) incomplete.push(name);
    if (rule.items && Array.isArray(value)) {
      const maxItems = rule.maxItems!;
      if (value.length > maxItems) {
        const reason = `has ${value.length} items; the maximum is ${maxItems}`;
        problems.add(name, () => createInvalidProblem(`/${name}`, reason));
      }
      const validItems = value.filter((item, index) =>
        validateItem(name, index, item, rule.items!, problems)
      );
      // Events are truncated after they are sorted.
      fields[name] = name === "recent_events" ? validItems : validItems.slice(0, maxItems);
    } else {
      if (value !== undefined || schema.required.includes(name)) {
        problems.add(name, () => createMismatchProblem(`/${name}`, value, rule));
      }
      delete fields[name];
    }
  }
  return incomplete;
}

/** Converts timestamps to UTC and sorts the events. `originalEvents` gives the index for a problem's path. */
function normalizeTimestamps(
  validFields: Partial<Presence>,
  originalEvents: unknown,
  problems: ProblemList,
): void {
  if (validFields.liveness) validFields.liveness = canonicalizeTimestamp(validFields.liveness);
  const leftAtMs = getSignOffMs(validFields);
  if (leftAtMs !== null) validFields.left_at = formatTimestamp(leftAtMs);

  const reportFutureEvent = (event: RecentEvent): void =>
    problems.add("later event", () => {
      const path = `/recent_events/${(originalEvents as unknown[]).indexOf(event)}/timestamp`;
      const reason = "is later than liveness; check the writer's clock and time zone";
      return createInvalidProblem(path, `${quoteValue(event.timestamp)} ${reason}`);
    });
  const latestMs = (getTimestampMs(validFields.liveness) ?? Infinity) + MAX_CLOCK_SKEW_MS;
  validFields.recent_events &&= sortEvents(
    validFields.recent_events,
    latestMs,
    getMaxItems("recent_events"),
    reportFutureEvent,
  );
}

function hasKeyAlias(fields: JsonObject): boolean {
  return FIELDS.some(([name]) =>
    fields[name] === undefined && findKeyAlias(schema, fields, name) !== undefined
  );
}

/** Normalizes and validates `document`. An invalid field or item is removed, and the rest is kept. */
export function validateDocument(document: JsonObject, listsRepeats = false): ValidationResult {
  const problems = new ProblemList(listsRepeats);
  const normalized = normalizeDocument(document);
  const validFields: JsonObject = { ...normalized };
  const incomplete = removeInvalidParts(validFields, problems);
  normalizeTimestamps(validFields, normalized.recent_events, problems);

  // Without the invalid field its alias would apply, and parsing must be idempotent.
  const needsSecondPass = incomplete.length > 0 && matchesSchema(schema, validFields) &&
    hasKeyAlias(validFields);
  return {
    validFields: needsSecondPass ? validateDocument(validFields).validFields : validFields,
    problems: problems.toArray(),
    incomplete,
  };
}

/**
 * Returns up to `count` events, newest first and in UTC. Those after `latestMs` are passed to `onFutureEvent` and
 * sorted last, so that a wrong clock cannot evict the others.
 */
export function sortEvents(
  events: RecentEvent[],
  latestMs: number,
  count: number,
  onFutureEvent?: (event: RecentEvent) => void,
): RecentEvent[] {
  const timedEvents = events.map((event) => {
    const epochMs = parseTimestamp(event.timestamp)!;
    if (epochMs > latestMs) onFutureEvent?.(event);
    return { event, epochMs };
  });
  timedEvents.sort((a, b) =>
    Number(a.epochMs > latestMs) - Number(b.epochMs > latestMs) || b.epochMs - a.epochMs
  );
  return timedEvents.slice(0, count).map(({ event }) => {
    const timestamp = canonicalizeTimestamp(event.timestamp);
    return timestamp === event.timestamp ? event : { ...event, timestamp };
  });
}
