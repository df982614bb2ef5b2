import { getProblemKey } from "../presence/problem.ts";
import { formatTimestamp } from "../presence/timestamp.ts";
import type { Snapshot } from "../presence/types.ts";
import { delayUnlessAborted } from "../util/timers.ts";

/** The rate limit: a burst of this many entries, and then one per `ENTRY_INTERVAL_MS`. */
const MAX_BURST_ENTRIES = 30;
const ENTRY_INTERVAL_MS = 60_000;

/** Replaces the lines of `topic`, and logs those with a new `key`, which defaults to `text`. */
export type Logger = (topic: string, lines: { text: string; key?: string }[]) => void;

/** Creates a rate-limited logger. After a delay it logs each topic's current lines, and drops superseded ones. */
export function createLogger(writeLog: (lines: string[]) => Promise<void>, signal: AbortSignal): Logger {
  const current = new Map<string, Map<string, string>>();
  let logged = new Map(current);
  let budgetUsedUntilMs = 0;
  let isFlushing = false;

  async function flushLines(): Promise<void> {
    while (true) {
      const delayMs = budgetUsedUntilMs - performance.now() - (MAX_BURST_ENTRIES - 1) * ENTRY_INTERVAL_MS;
      if (delayMs > 0 && !await delayUnlessAborted(delayMs, signal)) return;
      const unlogged = [...current].flatMap(([topic, lines]) =>
        [...lines].filter(([key]) => !logged.get(topic)?.has(key)).map(([, text]) => text)
      );
      logged = new Map(current);
      if (unlogged.length === 0) break;
      budgetUsedUntilMs = Math.max(budgetUsedUntilMs, performance.now()) + ENTRY_INTERVAL_MS;
      await writeLog(unlogged.map((text) => `${formatTimestamp(Date.now())} ${text}`));
    }
    isFlushing = false;
  }

  return (topic, lines) => {
    current.set(topic, new Map(lines.map(({ text, key = text }) => [key, text])));
    if (isFlushing) return;
    isFlushing = true;
    queueMicrotask(flushLines);
  };
}

/** Returns a function that logs each change of a snapshot's status or problems. */
export function createSnapshotLogger(log: Logger, sourceName: string): (snapshot: Snapshot) => void {
  let hasHadProblems = false;
  return ({ status, problems }) => {
    hasHadProblems ||= problems.length > 0;
    log("status", [{ text: `status: ${status}` }]);
    // Key by code and path, because the message of a recurring problem may quote a new value each time.
    const lines = problems.map((problem) => ({
      text: `${problem.code} (${sourceName}): ${problem.message}`,
      key: problem.code === "source_lost" ? problem.message : getProblemKey(problem),
    }));
    log("problems", lines.length === 0 && hasHadProblems ? [{ text: "problems: none" }] : lines);
  };
}
