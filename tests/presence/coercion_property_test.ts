// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parsePresence } from "../../lib/presence/parse.ts";
import { schema } from "../../lib/presence/schema.ts";
import { encodeContent } from "../support/files.ts";
import { PROPERTY_OPTIONS } from "../support/oracle.ts";

const LIVENESS_S = 1_773_870_432;

// Each arbitrary generates a pair: a canonical value, and a variant that is coerced to it.
const createIdenticalPair = (values) => values.map((value) => [value, value]);

const capitalize = (word) => word[0].toUpperCase() + word.slice(1);
const createNameVariant = (canonical) =>
  fc.tuple(
    fc.constantFrom("_", "-", " ", ""),
    fc.constantFrom(String, capitalize, (word) => word.toUpperCase()),
  )
    .map(([separator, letterCase]) => canonical.split("_").map(letterCase).join(separator));

const createEnumPair = (rule) =>
  fc.constantFrom(...rule.enum).chain((canonical) =>
    fc.tuple(fc.constant(canonical), createNameVariant(canonical))
  );

const addHours = (date, hours) => new Date(date.getTime() + hours * 3_600_000);
const FORMATTERS = [
  (date) => date.toISOString(),
  (date) => date.toUTCString(),
  (date) => date.getTime(),
  (date) => date.getTime() / 1000,
  (date) => String(date.getTime() / 1000),
  (date) => date.toISOString().replace("Z", "000+00:00Z"),
  (date) => date.toISOString().replace("T", " ").replace(".000Z", " UTC"),
  (date) => addHours(date, 5.5).toISOString().replace("T", " ").replace(".000Z", " +0530 IST"),
  (date) => addHours(date, -8).toUTCString().replace("GMT", "-0800"),
  (date) => date.toUTCString().replace(/(\w+), (\d+) (\w+) (\d+) (\S+) GMT/, "$1 $3 $2 $5 UTC $4"),
];
const createTimePair = (seconds) =>
  fc.tuple(seconds, fc.constantFrom(...FORMATTERS))
    .map(([seconds, format]) => [new Date(seconds * 1000).toISOString(), format(new Date(seconds * 1000))]);

/** Includes strings that resemble coercible values, but must stay unchanged. */
const text = fc.oneof(
  fc.string({ unit: "grapheme", minLength: 1 }),
  fc.constantFrom("Focused", "1773870432", " x "),
);
const unknownFields = fc.dictionary(
  fc.constantFrom("energy", "Extra_Field", "focus"),
  fc.constantFrom(null, "Idle", 1773870432, { Mood: null }),
);

const createObjectPair = (fields) =>
  fc.tuple(
    unknownFields,
    ...Object.entries(fields).map(([key, pairs]) =>
      fc.tuple(fc.constant(key), createNameVariant(key), pairs)
    ),
  )
    .map(([extra, ...entries]) => [
      { ...extra, ...Object.fromEntries(entries.map(([key, , [canonical]]) => [key, canonical])) },
      { ...extra, ...Object.fromEntries(entries.map(([, key, [, variant]]) => [key, variant])) },
    ]);

const createArrayPair = (items) =>
  fc.oneof(
    fc.array(items, { maxLength: 5 }).map((pairs) => [0, 1].map((side) => pairs.map((pair) => pair[side]))),
    items.map(([canonical, variant]) => [[canonical], variant]),
    fc.constant([undefined, null]),
  );

const { mood, active_threads: { items: { properties: thread } } } = schema.properties;

const documents = createObjectPair({
  version: fc.constantFrom([1, 1], [1, "1"]),
  liveness: createTimePair(fc.constant(LIVENESS_S)),
  current_focus: fc.oneof(createIdenticalPair(text), fc.constant(["", null])),
  mood: fc.oneof(createEnumPair(mood), fc.constantFrom([undefined, null], [undefined, ""])),
  active_threads: createArrayPair(createObjectPair({
    type: createEnumPair(thread.type),
    ref: fc.oneof(createIdenticalPair(text), fc.nat().map((number) => [String(number), number])),
    status: createEnumPair(thread.status),
  })),
  recent_events: createArrayPair(
    createObjectPair({
      timestamp: createTimePair(fc.integer({ min: 1.1e9, max: LIVENESS_S })),
      event: createIdenticalPair(text),
    }),
  ),
  concerns: createArrayPair(createIdenticalPair(text)),
});

Deno.test("parsePresence gives the same result for a canonical file and any coercible variant of it", async () => {
  await fc.assert(
    fc.property(documents, ([canonical, variant]) => {
      const result = parsePresence(encodeContent(variant), LIVENESS_S * 1000);
      assert.deepEqual(result, parsePresence(encodeContent(canonical), LIVENESS_S * 1000));
      assert.deepEqual(result.problems, []);
      assert.equal(result.presence.current_focus, canonical.current_focus);
      for (const key of ["energy", "Extra_Field", "focus"]) {
        assert.equal(JSON.stringify(result.presence[key]), JSON.stringify(canonical[key]));
      }
    }),
    { ...PROPERTY_OPTIONS, numRuns: 500 },
  );
});
