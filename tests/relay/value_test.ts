// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseRelayedValue } from "../../lib/relay/value.ts";
import releasedValues from "../fixtures/released/relayed_values.json" with { type: "json" };
import { createPresence, encodeContent, formatSecondsAgo } from "../support/files.ts";
import { assertPassesSchema, PROPERTY_OPTIONS } from "../support/oracle.ts";

const SYNTAX_PROBLEM = { code: "not_json", path: "", message: "the file is empty" };

function encodeSnapshot(fields) {
  return encodeContent({
    type: "snapshot",
    now: formatSecondsAgo(0),
    status: "active",
    away_at: formatSecondsAgo(-300),
    presence: null,
    raw: null,
    problems: [],
    ...fields,
  });
}

Deno.test("parseRelayedValue validates the presence again, and appends the publisher's problems", () => {
  const bytes = encodeSnapshot({
    presence: createPresence("a", { mood: "calm" }),
    problems: [SYNTAX_PROBLEM],
  });
  const { presence, problems } = parseRelayedValue(bytes);
  assert.deepEqual(Object.keys(presence), ["version", "liveness", "current_focus"]);
  assert.deepEqual(problems.map(({ code }) => code), ["invalid", "not_json"]);
});

Deno.test("parseRelayedValue returns every value of a released version unchanged", () => {
  for (const value of Object.values(releasedValues).flat()) {
    assert.deepEqual(parseRelayedValue(encodeContent(value)), value);
  }
});

Deno.test("parseRelayedValue keeps an unknown problem code", () => {
  const problems = [{ ...SYNTAX_PROBLEM, code: "future_code" }];
  assert.deepEqual(
    parseRelayedValue(encodeSnapshot({ presence: createPresence(), problems })).problems,
    problems,
  );
});

Deno.test("parseRelayedValue rejects a value that is not a snapshot, or whose fields are inconsistent", () => {
  const presence = createPresence();
  const invalidFields = [
    { presence: null },
    { presence: createPresence(5) },
    { status: "here" },
    { away_at: null },
    { now: "soon" },
    { problems: [{ ...SYNTAX_PROBLEM, message: "x".repeat(301) }] },
    { problems: 1 },
  ];
  assert.ok(parseRelayedValue(encodeSnapshot({ presence })));
  assert.equal(parseRelayedValue(encodeContent(presence)), undefined);
  for (const fields of invalidFields) {
    assert.equal(
      parseRelayedValue(encodeSnapshot({ presence, ...fields })),
      undefined,
      JSON.stringify(fields),
    );
  }
});

Deno.test("parseRelayedValue never throws, and never returns an invalid presence", async () => {
  const jsonValue = fc.jsonValue({ maxDepth: 2 });
  const snapshotFields = fc.record({
    presence: fc.oneof(
      jsonValue,
      fc.record({ mood: jsonValue, concerns: jsonValue }).map((fields) => createPresence("a", fields)),
    ),
    raw: jsonValue,
    problems: fc.oneof(fc.array(fc.constant(SYNTAX_PROBLEM), { maxLength: 30, size: "max" }), jsonValue),
  });
  await fc.assert(
    fc.property(fc.oneof(snapshotFields.map(encodeSnapshot), fc.uint8Array()), (bytes) => {
      const { presence, problems = [] } = parseRelayedValue(bytes) ?? {};
      if (presence) assertPassesSchema(presence);
      assert.ok(problems.length <= 20);
    }),
    PROPERTY_OPTIONS,
  );
});
