// @ts-nocheck: tests are untyped
import { createPresence, formatSecondsAgo } from "./files.ts";

/** Has 20 events of increasing length, so that some cross the line limit when their width changes. */
export function createPresenceWithGradedEvents() {
  const recent_events = Array.from({ length: 20 }, (_, index) => ({
    timestamp: formatSecondsAgo(5),
    event: "word ".repeat(12 + 3 * index),
  }));
  return createPresence("Focus", { recent_events, concerns: ["a"] });
}

/** An expression that opens every event's timestamp, which narrows its text. */
export const OPEN_TIMESTAMPS =
  'document.querySelectorAll("#events details").forEach((node) => node.open = true)';

/** An expression for the number of visible buttons, or -1 if one disagrees with whether its text is clamped. */
export const COUNT_CLAMP_BUTTONS = `[...document.querySelectorAll("#events .text")].every((text) =>
  text.nextElementSibling.hidden !== text.scrollHeight > text.clientHeight + 2
) ? document.querySelectorAll("#events button:not([hidden])").length : -1`;
