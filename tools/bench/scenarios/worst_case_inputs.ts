// Worst-case presence files, each of which stresses a different stage of the parser.
import { parsePresence } from "../../../lib/presence/parse.ts";
import { createPresence, encodeContent, example } from "../../../tests/support/files.ts";
import { runWorkload, type Scenarios, startServer } from "../harness.ts";
import { getMedian, measureDurationMs, printHeader, printRow } from "../measure.ts";

const PARSE_COUNT = 41;

/** Creates an array whose JSON encoding has about `byteCount` bytes. */
function createArray<Item>(byteCount: number, createItem: (index: number) => Item): Item[] {
  const itemBytes = JSON.stringify(createItem(99_999)).length + 1;
  return Array.from({ length: byteCount / itemBytes }, (_, index) => createItem(index));
}

/** Maps consecutive indexes to unsorted dates. */
function createShuffledDate(index: number): Date {
  return new Date(1.7e12 + index * 7919 % 10_007 * 1000);
}

/** Each function creates file content of about `byteCount` bytes. */
const INPUT_FACTORIES: Record<string, (byteCount: number) => unknown> = {
  "one long string": (byteCount) => createPresence("x".repeat(byteCount)),
  "many fields": (byteCount) =>
    createPresence("", Object.fromEntries(createArray(byteCount, (index) => [`k${index}`, 0]))),
  "many events": (byteCount) =>
    createPresence("", {
      recent_events: createArray(byteCount, (index) => ({ timestamp: createShuffledDate(index), event: "" })),
    }),
  "coercions": (byteCount) =>
    createPresence("", {
      activeThreads: { Type: "PR review", Ref: 267, Status: "Idle" },
      recent_events: createArray(
        byteCount,
        (index) => ({ Timestamp: createShuffledDate(index).toUTCString(), Event: "" }),
      ),
    }),
  "invalid items": (byteCount) => createPresence("", { active_threads: createArray(byteCount, () => ({})) }),
  "floats": (byteCount) =>
    JSON.stringify(createPresence("", { x: createArray(byteCount, () => 1.5) })).replaceAll("1.5,", "1.0,"),
  "deep nesting": (byteCount) => "[".repeat(byteCount / 2) + "]".repeat(byteCount / 2),
  "one long timestamp": (byteCount) => ({
    ...example,
    liveness: `2026-03-18T21:47:12.${"9".repeat(byteCount)}`,
  }),
  "digits and spaces in a string": (byteCount) =>
    createPresence(`:${"1".repeat(byteCount / 2)},${" ".repeat(byteCount / 2)}x`),
  "syntax error at the end": (byteCount) => JSON.stringify(createArray(byteCount, () => 0)).slice(0, -1),
};

async function measureParseMs(content: unknown): Promise<number> {
  const bytes = encodeContent(content);
  const durationsMs: number[] = [];
  for (let index = 0; index < PARSE_COUNT; index++) {
    durationsMs.push(await measureDurationMs(() => parsePresence(bytes, Date.now())));
  }
  return getMedian(durationsMs);
}

async function measureParsing(): Promise<void> {
  printHeader("parsing", "25 KB (ms)", "250 KB (ms)", "growth");
  for (const [name, createInput] of Object.entries(INPUT_FACTORIES)) {
    const smallMs = await measureParseMs(createInput(25_000));
    const largeMs = await measureParseMs(createInput(250_000));
    printRow(name, smallMs, largeMs, `${(largeMs / smallMs).toFixed(0)}×`);
  }
}

/** Measures how long continuous parsing can delay an HTTP response. */
async function measureStarvation(): Promise<void> {
  printHeader("a 250 KB file written every 5 ms", "maximum `/health` latency (ms)");
  for (const name of ["floats", "invalid items", "coercions"]) {
    await using server = await startServer({ content: INPUT_FACTORIES[name](250_000) });
    printRow(name, await runWorkload(server, "measureHealthLatency"));
  }
}

export const SCENARIOS: Scenarios = { parsing: measureParsing, starvation: measureStarvation };
