// Formats Timmy's text and timestamps for the page and for `status`.
import type { Presence, RecentEvent, Thread } from "../presence/types.ts";

/** An ANSI control sequence (CSI), an operating system command (OSC), or a short escape sequence. */
// deno-lint-ignore no-control-regex
const ANSI_ESCAPE = /(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]/g;

const UNITS: [string, number][] = [["day", 86_400_000], ["hr", 3_600_000], ["min", 60_000], ["sec", 1000]];

/** Removes ANSI escapes and control characters, and normalizes line breaks to "\n". Indentation is preserved. */
export function sanitizeText(text: string): string {
  return text.replace(ANSI_ESCAPE, "").replace(/\r\n?|[\v\f\x85\u2028\u2029]/g, "\n")
    .replace(/[^\P{Cc}\n\t]/gu, "").trimEnd().replace(/^\s*\n/, "");
}

export function hasVisibleText(text: string): boolean {
  return /[^\s\p{Cf}]/u.test(text);
}

/** Returns the arrays of `presence` with sanitized text, without the items whose text is then blank. */
export function sanitizeLists(
  presence?: Presence | null,
): { threads: Thread[]; concerns: string[]; events: RecentEvent[] } {
  const { active_threads = [], concerns = [], recent_events = [] } = presence ?? {};
  return {
    threads: active_threads.map((item) => ({ ...item, ref: sanitizeText(item.ref) }))
      .filter(({ ref }) => hasVisibleText(ref)),
    concerns: concerns.map(sanitizeText).filter(hasVisibleText),
    events: recent_events.map((item) => ({ ...item, event: sanitizeText(item.event) }))
      .filter(({ event }) => hasVisibleText(event)),
  };
}

/** Joins the lines of `text`, and truncates the result at a grapheme boundary within `maxLength` code units. */
export function formatSingleLine(text: string, maxLength: number): string {
  const line = text.split("\n").map((part) => part.trim().replaceAll("\t", " ")).filter(Boolean).join(" ⏎ ");
  if (line.length <= maxLength) return line;
  return `${line.slice(0, new Intl.Segmenter().segment(line).containing(maxLength)?.index)}…`;
}

export function formatThreadType(type: Thread["type"]): string {
  return type.replace("pr_", "PR ");
}

/** Returns `ageMs` as text, and how long that text stays correct. Under a minute ahead counts as clock skew. */
export function formatRelativeTime(ageMs: number): { text: string; validForMs: number } {
  const [unit, unitMs] = UNITS.find(([, durationMs]) => Math.abs(ageMs) >= durationMs) ?? UNITS[3];
  const count = Math.floor(Math.abs(ageMs) / unitMs);
  const duration = `${count} ${unit}${unit === "day" && count > 1 ? "s" : ""}`;
  const text = ageMs < 2000 && unit === "sec" ? "just now" : ageMs < 0 ? `in ${duration}` : `${duration} ago`;
  return { text, validForMs: ageMs < 0 ? 1 - ageMs % unitMs : unitMs - ageMs % unitMs };
}

export function formatDateTime(timestamp: string): string {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
}
