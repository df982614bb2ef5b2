// Parses the timestamp forms that common writers produce, and interprets `liveness` and `left_at`.
import { tryOrUndefined } from "../util/os_error.ts";
import { getNumber } from "./json.ts";
import type { Presence } from "./types.ts";

/** The tolerated difference between the clocks of a writer and a reader. */
export const MAX_CLOCK_SKEW_MS = 60_000;
export const DEFAULT_STALE_TIMEOUT_MS = 300_000;

const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

const WEEKDAY = String.raw`(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?`;
const MONTH = `(?<month>${MONTHS.join("|")})[a-z]{0,6}`;
const [DAY, YEAR] = [String.raw`(?<day>\d\d?)`, String.raw`(?<year>\d{4})`];
const FRACTION = String.raw`(?:[.,](?<fraction>\d+))?`;
const TIME = String.raw`(?<hour>\d\d):(?<minute>\d\d)(?::(?<second>\d\d)${FRACTION})?(?: (?<amPm>[ap])m)?`;
/** Go and JavaScript print the zone's name after its offset, and Go may add a monotonic clock reading. */
const AFTER_OFFSET = String.raw`(?<zulu>z)?(?: [a-z]{2,5}| [+-]\d{2,4}| \([^()]{1,80}\))?(?: m=[+-][\d.]+)?`;
const ZONE = String.raw`(?:z|utc|gmt|(?<prefix>utc|gmt)?(?<offset>[+-]\d\d(?::?\d\d)?)${AFTER_OFFSET})`;

/** In none of these can the day and the month be confused. */
const LAYOUTS: RegExp[] = [
  // ISO 8601 and RFC 3339, and the default output of Python, Ruby and Go.
  String.raw`${YEAR}-(?<month>\d\d)-(?<day>\d\d)[t ]${TIME} ?${ZONE}`,
  // Email and HTTP dates, and `date` in many locales.
  `${WEEKDAY}${DAY} ${MONTH} ${YEAR} ${TIME} ${ZONE}`,
  // `date` in the C locale.
  `${WEEKDAY}${MONTH} {1,2}${DAY} ${TIME} ${ZONE} ${YEAR}`,
  `${WEEKDAY}${DAY} ${MONTH} ${TIME} ${ZONE} ${YEAR}`,
  // JavaScript's Date#toString, and git.
  `${WEEKDAY}${MONTH} ${DAY} ${YEAR} ${TIME} ${ZONE}`,
  `${WEEKDAY}${MONTH} {1,2}${DAY} ${TIME} ${YEAR} ${ZONE}`,
  // The basic format of ISO 8601.
  String.raw`${YEAR}(?<month>\d\d)(?<day>\d\d)t(?<hour>\d\d)(?<minute>\d\d)(?<second>\d\d)${FRACTION}${ZONE}`,
].map((layout) => new RegExp(`^${layout}$`, "i"));

/** The output of `formatTimestamp`, and of most writers. */
const CANONICAL_UTC = /^\d{4}-\d\d-(\d\d)T\d\d:\d\d:[0-5]\d(?:\.\d{3})?Z$/;
const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)$/i;

const [CENTURY_START_MS, CENTURY_END_MS] = [Date.UTC(2000, 0), Date.UTC(2100, 0)];

const padNumber = (value: number | string): string => String(value).padStart(2, "0");

/** Converts the capture groups of a layout to epoch milliseconds. `Temporal` checks the ranges and the calendar. */
function parseGroups(groups: Record<string, string>): number | null {
  const { year, month, day, hour, minute, second = "00", fraction = "0", amPm, offset = "Z" } = groups;
  // An offset followed by Z contradicts itself, and POSIX reverses the sign of a short form such as "UTC+02".
  if (/[1-9]/.test(offset) && (groups.zulu || (groups.prefix && offset.length === 3))) return null;
  if (amPm && (Number(hour) > 12 || Number(hour) === 0)) return null;

  const date = `${year}-${padNumber(MONTHS.indexOf(month.toLowerCase()) + 1 || month)}-${padNumber(day)}`;
  const hour24 = amPm ? padNumber(Number(hour) % 12 + (/p/i.test(amPm) ? 12 : 0)) : hour;
  const iso = `${date}T${hour24}:${minute}:${second}.${fraction.slice(0, 3)}${offset}`;
  const epochMs = tryOrUndefined(() => Temporal.Instant.from(iso).epochMilliseconds);
  // An offset can move the year out of four digits, and a leap second exists only at 23:59 UTC.
  const validUtc = second === "60" ? /^\d.*T23:59/ : /^\d/;
  return epochMs !== undefined && validUtc.test(formatTimestamp(epochMs)) ? epochMs : null;
}

/** Converts Unix seconds or milliseconds to milliseconds. No `count` is in this century in both units. */
export function parseUnixTime(count: number): number | null {
  // Rounding to microseconds first removes the error of a binary fraction.
  const candidatesMs = [Math.floor(Math.round(count * 1e6) / 1000), Math.floor(count)];
  return candidatesMs.find((epochMs) => epochMs >= CENTURY_START_MS && epochMs < CENTURY_END_MS) ?? null;
}

/** Returns epoch milliseconds, or null unless `text` denotes exactly one valid instant. */
export function parseTimestamp(text: string): number | null {
  const canonicalDay = CANONICAL_UTC.exec(text)?.[1];
  if (canonicalDay) {
    // `Date` is faster than `Temporal`, but rolls 30 February and 24:00 over into the next day.
    const date = new Date(text);
    return date.getUTCDate() === Number(canonicalDay) ? date.getTime() : null;
  }
  const trimmed = text.trim();
  // Ten digits that begin with 20 could also be a date and an hour, such as 2026031821.
  if (/^\d+(\.\d+)?$/.test(trimmed)) {
    return /^20\d\d[01]\d[0-3]\d[0-2]\d$/.test(trimmed) ? null : parseUnixTime(Number(trimmed));
  }
  for (const layout of LAYOUTS) {
    const groups = layout.exec(trimmed)?.groups;
    if (groups) return parseGroups(groups);
  }
  return null;
}

/** Returns true if `text` would be a valid timestamp with a time zone appended, or in place of an abbreviation. */
export function lacksTimeZone(text: string): boolean {
  if (text.length > 80 || /(z|[+-]\d\d:?\d\d)$/i.test(text)) return false;
  const candidates = [`${text} UTC`, `${text}Z`, text.replace(/(?<=[\dM] )[A-Z]{3,5}\b/, "UTC")];
  return candidates.some((candidate) => parseTimestamp(candidate) !== null);
}

/** The schema's formats. Ajv's own date-time accepts forms that `Date.parse` cannot read. */
export const formats = {
  "date-time": (text: string): boolean =>
    (CANONICAL_UTC.test(text) || RFC_3339.test(text)) && parseTimestamp(text) !== null,
};

/** Returns the canonical form, which `Date.parse` reads in every runtime. */
export function formatTimestamp(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(".000Z", "Z");
}

/** Converts the valid timestamp `text` to the canonical form. */
export function canonicalizeTimestamp(text: string): string {
  return CANONICAL_UTC.test(text) && !text.endsWith(".000Z") ? text : formatTimestamp(parseTimestamp(text)!);
}

export function getTimestampMs(value: unknown): number | null {
  return typeof value === "string" ? parseTimestamp(value) : parseUnixTime(getNumber(value) ?? NaN);
}

/**
 * Returns the time of the sign-off, or null if there is none. A writer that does not know `left_at` keeps it while it
 * updates `liveness`, so `left_at` counts only from 0 to 60 s after `liveness`.
 */
export function getSignOffMs({ liveness, left_at }: Partial<Presence>): number | null {
  const leftAtMs = left_at === undefined ? null : getTimestampMs(left_at);
  if (leftAtMs === null || liveness === undefined) return null;
  const offsetMs = leftAtMs - Date.parse(liveness);
  return offsetMs >= 0 && offsetMs <= MAX_CLOCK_SKEW_MS ? leftAtMs : null;
}
