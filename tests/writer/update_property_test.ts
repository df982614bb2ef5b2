// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { tryOrUndefined } from "../../lib/util/os_error.ts";
import { runTransaction } from "../../lib/writer/transaction.ts";
import { installFakeTime } from "../support/fake_time.ts";
import {
  createPresence,
  createTempDirectory,
  encodeContent,
  formatSecondsAgo,
  readJson,
  writeInPlace,
} from "../support/files.ts";
import { assertPassesSchema, PROPERTY_OPTIONS } from "../support/oracle.ts";
import { createThread, listEvents } from "../support/writer.ts";

/** A placeholder for a quote that its writer did not escape. */
const UNESCAPED_QUOTE = "\ue000";

const token = fc.constantFrom(...'ab1 ,,::[]{}/\\"\n\0é', "👩‍🔬", "null", "mood");
const shortText = fc.array(token, { maxLength: 5 }).map((tokens) => tokens.join(""));
const text = fc.oneof(
  { arbitrary: shortText, weight: 4 },
  shortText.map((prefix) => prefix + "long é ".repeat(20_000)),
);
const createShortArray = (item) => fc.array(item, { maxLength: 3 });

const createIdleThread = (ref) => createThread("issue", "idle", ref);

const createDocument = ([focus, ...texts]) =>
  createPresence(focus, {
    active_threads: texts.slice(0, 2).map(createIdleThread),
    recent_events: texts.slice(2, 4).map((event) => ({ timestamp: formatSecondsAgo(5), event })),
    concerns: texts.slice(4),
  });

function listTexts(document) {
  const { current_focus, active_threads = [], concerns = [] } = document;
  return [current_focus, ...active_threads.map(({ ref }) => ref), ...listEvents(document), ...concerns];
}

const storedFile = fc.record({
  texts: fc.tuple(text, fc.array(shortText, { maxLength: 7, size: "max" })).map((parts) => parts.flat()),
  corruption: fc.constantFrom("none", "truncation", "quotes", "quotes", "quotes"),
  position: fc.nat(),
  quoted: fc.tuple(shortText, shortText, shortText).map((parts) => parts.join(UNESCAPED_QUOTE)),
  indent: fc.constantFrom(0, 2),
}).map(({ texts, corruption, position, quoted, indent }) => {
  if (corruption === "quotes") texts = texts.with(position % texts.length, quoted);
  const source = JSON.stringify(createDocument(texts), null, indent).replaceAll(UNESCAPED_QUOTE, '"');
  const bytes = encodeContent(source);
  const content = corruption === "truncation" ? bytes.slice(0, position % bytes.length) : bytes;
  // Quotes around a comma can split one string in two and leave valid JSON, which no reader can detect.
  const isUndetectable = corruption === "quotes" && tryOrUndefined(() => JSON.parse(source)) !== undefined;
  return { texts, content, isUndetectable };
}).filter(({ isUndetectable }) => !isUndetectable);

const update = fc.record({
  focus: text,
  events: createShortArray(text),
  concerns: createShortArray(text),
  dropConcerns: createShortArray(shortText),
  threads: createShortArray(shortText.map(createIdleThread)),
  leave: fc.boolean(),
}, { requiredKeys: [] });

Deno.test("a report on any stored content writes a valid file, in which each text is complete or marked as truncated", async () => {
  using home = createTempDirectory();
  // The monotonic clock runs fast, to skip the grace period for a malformed file.
  using clock = installFakeTime({ toFake: ["performance"] });
  const interval = setInterval(() => clock.tick(1000), 1);
  let truncatedCount = 0;
  const property = fc.asyncProperty(storedFile, update, async ({ texts, content }, update) => {
    writeInPlace(home.file, content);
    const { rejections } = await runTransaction(home.file, { kind: "report", updates: [update] });
    assert.deepEqual(rejections, []);
    const written = readJson(home.file);
    assertPassesSchema(written);
    const { focus = "", events = [], concerns = [], threads = [] } = update;
    const inputs = ["", focus, ...events, ...concerns, ...threads.map(({ ref }) => ref), ...texts];
    for (const actual of listTexts(written).filter((text) => !inputs.includes(text))) {
      truncatedCount++;
      assert.ok(
        actual.endsWith("…") && inputs.some((input) => input.startsWith(actual.slice(0, -1))),
        actual,
      );
    }
    if (focus) assert.ok(written.current_focus && focus.startsWith(written.current_focus.replace(/…$/, "")));
  });
  await fc.assert(property, { ...PROPERTY_OPTIONS, numRuns: 300 }).finally(() => clearInterval(interval));
  assert.ok(truncatedCount > 0);
});
