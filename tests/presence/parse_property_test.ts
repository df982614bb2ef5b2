// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parsePresence } from "../../lib/presence/parse.ts";
import { schema } from "../../lib/presence/schema.ts";
import { encodeContent, example } from "../support/files.ts";
import { assertPassesSchema, PROPERTY_OPTIONS } from "../support/oracle.ts";

const NOW_MS = Date.parse("2030-01-01T00:00:00Z");

const timestamp = fc.tuple(
  fc.date({ min: new Date("0000-01-01T00:00:00Z"), max: new Date(NOW_MS), noInvalidDate: true }),
  fc.constantFrom("T", " ", "t"),
  fc.constantFrom("Z", "456789Z", "+02", "-0530", "+23:59", "+00:00", ""),
).map(([date, separator, zone]) => date.toISOString().replace("T", separator).replace("Z", zone));

/** Generates values that are usually valid for `rule`, and sometimes arbitrary JSON. */
function createArbitrary(rule) {
  const valid = rule.properties
    ? fc.record(
      Object.fromEntries(
        Object.entries(rule.properties).map(([key, child]) => [key, createArbitrary(child)]),
      ),
    )
    : rule.items
    ? fc.array(createArbitrary(rule.items), { maxLength: rule.maxItems + 3, size: "max" })
    : rule.format
    ? timestamp
    : rule.enum || rule.const
    ? fc.constantFrom(...rule.enum ?? [rule.const])
    : fc.string({ unit: "binary" });
  const invalid = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.string({ unit: "binary", minLength: 200 }));
  return fc.oneof({ arbitrary: valid, weight: 12 }, invalid, fc.constant(undefined));
}

const aliases = fc.record({
  Mood: createArbitrary(schema.properties.mood),
  MOOD: createArbitrary(schema.properties.mood),
  Concerns: createArbitrary(schema.properties.concerns),
  currentFocus: createArbitrary(schema.properties.current_focus),
  left_at: timestamp,
}, { requiredKeys: [] });

const documents = fc.tuple(createArbitrary(schema), aliases).map(([document, extraFields]) =>
  encodeContent(JSON.stringify(document?.version ? { ...document, ...extraFields } : document) ?? "")
);

const corruptedFiles = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 }).map(
  (edits) => {
    const content = encodeContent(example);
    for (const [offset, byte] of edits) content[offset % content.length] = byte;
    return content;
  },
);

for (
  const [name, inputs] of Object.entries({
    "any bytes": fc.uint8Array(),
    documents,
    "corrupted files": corruptedFiles,
  })
) {
  Deno.test(`parsePresence never throws, and gives a valid presence or a problem, for ${name}`, async () => {
    let acceptedCount = 0;
    await fc.assert(
      fc.property(inputs, (content) => {
        const { presence, problems } = parsePresence(content, NOW_MS);
        assert.ok(problems.length <= 20 && problems.every(({ message }) => message.length <= 300));
        if (!presence) return assert.notEqual(problems.length, 0);
        acceptedCount++;
        assertPassesSchema(presence);
        const reparsed = parsePresence(encodeContent(presence), NOW_MS);
        assert.deepEqual(reparsed.presence, presence);
        assert.deepEqual(reparsed.incomplete, []);
        assert.ok(reparsed.problems.every(({ message }) => message.includes("is later than liveness")));
      }),
      PROPERTY_OPTIONS,
    );
    assert.equal(acceptedCount > 50, name !== "any bytes");
  });
}
