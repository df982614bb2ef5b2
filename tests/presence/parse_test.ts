// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { parsePresence } from "../../lib/presence/parse.ts";
import cases from "../fixtures/cases.json" with { type: "json" };
import { createPresence, encodeContent, example } from "../support/files.ts";

const NOW_MS = Date.parse(example.liveness);
const parseContent = (content, listsRepeats?) =>
  parsePresence(content instanceof Uint8Array ? content : encodeContent(content), NOW_MS, listsRepeats);
const addRawField = (json) => JSON.stringify(example).replace(/}$/, `,${json}}`);
const getFirstMessage = (content) => parseContent(content).problems[0].message;

for (const { name, file, presence, problems, raw = null } of cases) {
  Deno.test(`parsePresence gives the expected result for: ${name}`, () => {
    const result = parseContent(file);
    const formatProblem = ({ code, path }) => `${code} at ${path}`;
    assert.deepEqual(result.presence ?? null, presence);
    assert.deepEqual(result.raw ?? null, raw);
    assert.deepEqual(result.problems.map(formatProblem), problems.map(formatProblem));
    problems.forEach(({ mentions }, index) =>
      assert.match(result.problems[index].message, new RegExp(mentions))
    );
  });
}

Deno.test("parsePresence returns the example unchanged", () => {
  assert.deepEqual(parseContent(example), { kind: "valid", presence: example, incomplete: [], problems: [] });
});

Deno.test("a problem's message names the field, the actual value and the expected value", () => {
  assert.equal(
    getFirstMessage({ ...example, mood: 5 }),
    "mood is 5; expected one of focused, exploring, uncertain, excited, tired, idle",
  );
  assert.equal(
    getFirstMessage({ ...example, active_threads: [{ type: "issue", status: "idle" }] }),
    "active_threads[0].ref is missing; expected a string",
  );
  assert.equal(
    getFirstMessage(addRawField('"recent_events":[1.0]')),
    "recent_events[0] is 1.0; expected an object with the keys timestamp, event",
  );
  assert.equal(parseContent({ ...example, mood: 5 }).problems.length, 1);
});

Deno.test("parsePresence gives the line and column of a syntax error", () => {
  assert.match(getFirstMessage('{\n  "a": 1,\n}'), /line 3, column 1 has "}".*remove the comma before it/);
  assert.match(getFirstMessage('{\r\n "a": NaN}'), /line 2, column 7 has "NaN}"/);
  assert.match(getFirstMessage('{"a": 1}\n{"a": 2}'), /line 2, column 1.*append/);
  assert.match(getFirstMessage('{"a": 1'), /incomplete: it ends at line 1, column 8/);
  assert.match(getFirstMessage("// hi\n{}"), /line 1, column 1.*no comments/);
  assert.match(getFirstMessage("[".repeat(100_000)), /not JSON/);
});

Deno.test("parsePresence rejects other encodings, and names UTF-8", () => {
  assert.match(getFirstMessage(new Uint8Array([0xff, 0xfe, 0x7b, 0, 0x7d, 0])), /not UTF-8/);
  assert.match(getFirstMessage(new Uint8Array([0x22, 0xe9, 0x22])), /not UTF-8/);
});

Deno.test("parsePresence applies the size, depth and clock skew limits exactly", () => {
  const createPaddedFile = (size) =>
    encodeContent(JSON.stringify(createPresence("", { liveness: example.liveness })).padEnd(size));
  const createNestedFile = (depth) => addRawField(`"x":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}`);
  const createFutureFile = (offsetMs) => ({
    ...example,
    liveness: new Date(NOW_MS + offsetMs).toISOString(),
  });
  const getCode = (content) => parseContent(content).problems[0]?.code;
  assert.equal(getCode(createPaddedFile(262_144)), undefined);
  assert.equal(getCode(createPaddedFile(262_145)), "too_large");
  assert.equal(getCode(createNestedFile(32)), undefined);
  assert.equal(getCode(createNestedFile(33)), "too_large");
  assert.equal(getCode(createFutureFile(60_000)), undefined);
  assert.equal(getCode(createFutureFile(60_001)), "future_liveness");
});

Deno.test("parsePresence keeps the exact numbers and the keys of unknown fields", () => {
  for (
    const json of ["12345678901234567890", "1.0", "1e400", "-0", "0.10000000000000000001", '{"version":1.0}']
  ) {
    assert.ok(
      JSON.stringify(parseContent(addRawField(`"x": ${json} `)).presence).endsWith(`"x":${json}}`),
      json,
    );
  }
  assert.match(
    JSON.stringify(parseContent(addRawField('"__proto__":{"mood":5}')).presence),
    /"__proto__":{"mood":5}/,
  );
});

Deno.test("parsePresence reads version 1.0 as 1, and any other number as another version", () => {
  assert.deepEqual(parseContent(addRawField('"version":1.0')).presence, example);
  for (const version of ["0", "1.5", "2.0", "-1"]) {
    assert.equal(parseContent(addRawField(`"version":${version}`)).problems[0].code, "unknown_version");
  }
});

Deno.test("parsePresence does not count invalid items towards maxItems, and sorts events stably", () => {
  assert.deepEqual(parseContent({ ...example, concerns: [0, ..."abcde"] }).presence.concerns, [..."abcde"]);
  const recent_events = [..."abc"].map((event) => ({ timestamp: example.liveness, event }));
  assert.deepEqual(parseContent({ ...example, recent_events }).presence.recent_events, recent_events);
});

Deno.test("parsePresence reports a repeated error as one problem with a count", () => {
  const recent_events = Array(20).fill({ timestamp: "2026-03-18T21:00:00", event: "x" });
  const invalid = { ...example, recent_events, concerns: [..."abcdef"], current_focus: 5 };
  const { problems } = parseContent(invalid);
  assert.deepEqual(problems.map(({ path }) => path), [
    "/current_focus",
    "/recent_events/0/timestamp",
    "/concerns",
  ]);
  assert.match(problems[1].message, /no time zone.*\(20 occurrences\)$/);
  assert.doesNotMatch(problems[2].message, /kept/);
  assert.equal(parseContent(invalid, true).problems.length, 22);
});

Deno.test("parsePresence gives a specific hint for each common syntax error", () => {
  const hints = [
    ['{"concerns":["a"}', /array must first be closed with \]/],
    ['{"concerns":[}', /array must first be closed with \]/],
    ['{"a":[{"b":1]}', /object must first be closed with }/],
    ['{"a":1]', /object must first be closed with }/],
    ['{"a":1}}', /closes nothing, so remove it/],
    ['{"concerns":["a", "mood":"idle"}', /array is still open/],
    ['{"a":"truncat', /incomplete.*ends inside/],
    ['{"a":"truncat\n', /incomplete.*ends inside/],
    ['{"a":"ends in \\', /incomplete.*ends inside/],
    ['{"a":"ends in \\u00', /incomplete.*ends inside/],
    ['{"a":tr', /incomplete.*ends inside/],
    ['{"a":1.', /incomplete.*ends inside/],
    ['{"a":["b"', /incomplete.*expected \]/],
    ['{"a":"one\ntwo"}', /write a line break as/],
    ['{"a":"no closing quote}', /close the string/],
    ['{"a":"a "quoted""}', /inner quote/],
    ['{"a":"C:\\users"}', /backslash/],
    ['{"liveness": 2026-03-18T21:47:12Z}', /double quotes/],
    ['{"liveness": 2026-03-18 21:47:12+00:00, "a":1}', /double quotes/],
    ['{"a":[21:47]}', /double quotes/],
    ['{"a":09:30}', /double quotes/],
    ['{"a":1.2.3}', /double quotes/],
    ['{"a":1"b":2}', /expected a comma/],
    ['{"a":1},\n', /remove that comma/],
    ['{"a":1,,"b":2}', /remove that comma/],
    ['{"a":1},{"a":2}', /append/],
    ['{"a":["b", ]}', /remove the comma before it/],
    ['{"a":}', /expected a value$/],
    ['{"a":,"b":1}', /expected a value$/],
    ['{"a":NaN}', /allow_nan/],
    ['{"a":[-Infinity]}', /allow_nan/],
    ['{"a":None}', /json\.dumps/],
    ["{'a':1}", /json\.dumps/],
    ["```json\n{}\n```", /code fence/],
  ];
  for (const [text, hint] of hints) {
    assert.match(getFirstMessage(text), hint, `${text}: ${getFirstMessage(text)}`);
  }
});

Deno.test("parsePresence describes a file that is truncated at any byte as incomplete", () => {
  const bytes = encodeContent(JSON.stringify({ ...example, x: [true, null, -1.5e-7, "\u001b"] }, null, 1));
  for (let end = 1; end < bytes.length; end++) {
    assert.match(getFirstMessage(bytes.slice(0, end)), /incomplete/, `truncated at ${end}`);
  }
});

Deno.test("parsePresence uses a key alias only if the exact key is absent and one alias is valid", () => {
  const { mood: _, ...exampleWithoutMood } = example;
  for (const fields of [{ mood: "tired", Mood: "idle" }, { Mood: "calm" }, { Mood: "idle", MOOD: "tired" }]) {
    const result = parseContent({ ...exampleWithoutMood, ...fields });
    assert.deepEqual(result.presence, { ...exampleWithoutMood, ...fields });
    assert.deepEqual(result.problems, []);
  }
});

Deno.test("parsePresence keeps every digit of a numeric ref, and detects another version in a string", () => {
  const { presence } = parseContent(
    addRawField('"active_threads":{"type":"issue","ref":12345678901234567890,"status":"idle"}'),
  );
  assert.equal(presence.active_threads[0].ref, "12345678901234567890");
  assert.equal(parseContent({ version: "2" }).kind, "other_version");
});
