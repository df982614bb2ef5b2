// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { recoverDocument } from "../../lib/presence/recover.ts";
import { encodeContent, example } from "../support/files.ts";

Deno.test("recoverDocument keeps every intact value of a file that is truncated at any byte, and no partial one", () => {
  const document = { ...example, count: 12345, nested: { a: [1, 2] } };
  const bytes = encodeContent(JSON.stringify(document, null, 2));
  let fieldCount = 0;
  for (let end = 0; end < bytes.length; end++) {
    const recovered = Object.entries(recoverDocument(bytes.slice(0, end)).document);
    for (const [name, value] of recovered) {
      assert.deepEqual(value, Array.isArray(value) ? document[name].slice(0, value.length) : document[name]);
    }
    assert.ok(recovered.length >= fieldCount);
    fieldCount = recovered.length;
  }
  assert.equal(fieldCount, Object.keys(document).length);
});

Deno.test("recoverDocument reports whether it has discarded anything other than punctuation", () => {
  const cases = [
    ['{"a":1.0,"b":["x",],}', '{"a":1.0,"b":["x"]}', true],
    ['{"a":1 "b":2}', '{"a":1,"b":2}', true],
    ['{"a":NaN,"b":2}', '{"b":2}', false],
    ['```json\n{"a":1}\n```', '{"a":1}', false],
    ['{"a":1,"b":"cu', '{"a":1}', false],
    ["[".repeat(100_000) + "1", "{}", false],
  ];
  for (const [text, json, isComplete] of cases) {
    const recovered = recoverDocument(encodeContent(text));
    assert.equal(JSON.stringify(recovered.document), json);
    assert.equal(recovered.isComplete, isComplete);
  }
});

const recoverText = (text) => recoverDocument(encodeContent(text)).document;

Deno.test("recoverDocument discards a string with an unescaped quote, and keeps the values around it", () => {
  const cases = [
    ['{"a":1,"f":"Do not "merge" yet","b":"x"}', { a: 1, b: "x" }],
    ['{"a":1,"f":"a 5" disk"}', { a: 1 }],
    ['{"f":"an empty "", so", "b":2}', { b: 2 }],
    ['{"f":"got {"mood": "tired"} back","b":2}', { b: 2 }],
    ['{"c":["one","type "a", "b" now","three"],"b":2}', { c: ["one"], b: 2 }],
    ['{"e":[{"t":"x "y" z"},{"t":"older"}],"b":2}', { e: [{ t: "older" }], b: 2 }],
    ['{"c":["one", "mood":"idle"}', { c: ["one"] }],
  ];
  for (const [text, document] of cases) assert.deepEqual(recoverText(text), document, text);
});

Deno.test("recoverDocument uses the last complete document, overlaid with the intact values of a later one", () => {
  const [older, newer] = [{ ...example, current_focus: "older" }, {
    version: 1,
    current_focus: "newer",
    mood: "idle",
  }];
  for (const separator of ["", "\n", ",\n"]) {
    const text = [older, older, newer].map((document) => JSON.stringify(document)).join(separator);
    assert.deepEqual(recoverDocument(encodeContent(text)), { document: newer, isComplete: false });
    assert.deepEqual(recoverText(`${text}${separator}{"vers`), newer);
    assert.deepEqual(recoverText(`${text}{"current_focus":"newest","mood":"ti`), {
      ...newer,
      current_focus: "newest",
    });
  }
});

Deno.test("recoverDocument ignores the tail of a longer file that was overwritten", () => {
  const newer = { version: 1, current_focus: "newer" };
  const longer = JSON.stringify(example, null, 1);
  for (let start = 50; start < longer.length; start++) {
    assert.deepEqual(recoverText(JSON.stringify(newer, null, 1) + longer.slice(start)), newer);
  }
});
