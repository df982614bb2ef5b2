// Serializes a document within the size limit of the presence file.
import { Buffer } from "node:buffer";
import { FILE_LIMITS } from "./json.ts";
import type { Presence } from "./types.ts";

/** Measured as JSON. The focus, 20 events and 5 concerns of this size take under half of the file's limit. */
export const TRUNCATED_TEXT_BYTES = 4096;

const encoder = new TextEncoder();

const countJsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** Returns indented JSON, or compact JSON if only that is within the size limit, or else undefined. */
export function serializeDocument(document: object): Uint8Array | undefined {
  const indented = encoder.encode(`${JSON.stringify(document, null, 2)}\n`);
  if (indented.length <= FILE_LIMITS.maxBytes) return indented;
  const compact = encoder.encode(JSON.stringify(document));
  return compact.length <= FILE_LIMITS.maxBytes ? compact : undefined;
}

/** Returns at least the growth of the compact JSON from `before` to `after`. It serializes only the changed fields. */
export function countGrowthBytes(before: Partial<Presence>, after: Presence): number {
  const names = (Object.keys(after) as (keyof Presence)[]).filter((name) => before[name] !== after[name]);
  const [beforeBytes, afterBytes] = [before, after]
    .map((document) => countJsonBytes(Object.fromEntries(names.map((name) => [name, document[name]]))));
  return afterBytes - beforeBytes + ",".length;
}

/** Truncates `text` at a grapheme boundary and appends "…", if it exceeds `TRUNCATED_TEXT_BYTES`. */
function truncateText(text: string): string {
  if (countJsonBytes(text) <= TRUNCATED_TEXT_BYTES) return text;
  let endIndex = 0;
  let byteCount = countJsonBytes("…");
  for (const codePoint of text) {
    byteCount += countJsonBytes(codePoint) - countJsonBytes("");
    if (byteCount > TRUNCATED_TEXT_BYTES) break;
    endIndex += codePoint.length;
  }
  return `${text.slice(0, new Intl.Segmenter().segment(text).containing(endIndex)!.index)}…`;
}

/** Returns true if `stored` equals `text` or its truncated form. */
export function isStoredAs(text: string, stored: string | undefined): boolean {
  if (stored === text) return true;
  return stored !== undefined && text.startsWith(stored.slice(0, -1)) && stored === truncateText(text);
}

/** Returns the texts that `truncateLongTexts` would shorten. */
export function listLongTexts(
  { current_focus = "", recent_events = [], concerns = [] }: Partial<Presence>,
): string[] {
  const texts = [current_focus, ...recent_events.map(({ event }) => event), ...concerns];
  return texts.filter((text) => countJsonBytes(text) > TRUNCATED_TEXT_BYTES);
}

export function truncateLongTexts(presence: Presence): Presence {
  return {
    ...presence,
    current_focus: truncateText(presence.current_focus),
    recent_events: presence.recent_events?.map((item) => ({ ...item, event: truncateText(item.event) })),
    concerns: presence.concerns && [...new Set(presence.concerns.map(truncateText))],
  };
}
