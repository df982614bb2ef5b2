// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseJsonOptions, parseWriteOptions } from "../../lib/cli/write_options.ts";
import { parsePresence } from "../../lib/presence/parse.ts";
import { isFatalProblem } from "../../lib/presence/problem.ts";
import { validateFields } from "../../lib/presence/update.ts";
import { encodeContent, example } from "../support/files.ts";
import { assertPassesSchema, PROPERTY_OPTIONS } from "../support/oracle.ts";
import { applyReports, listEvents } from "../support/writer.ts";

const WRITTEN_AT_MS = Date.parse(example.liveness);

const applyReport = (update, stored = example) => applyReports(stored, [update], WRITTEN_AT_MS);

Deno.test("applyAction resets stale fields after a sign-off, or an idle time over both an hour and the stale timeout", () => {
  const isReset = (idleMs, staleTimeoutMs, fields = {}) => {
    const options = { changedAtMs: WRITTEN_AT_MS, staleTimeoutMs };
    return applyReports({ ...example, ...fields }, [{}], WRITTEN_AT_MS + idleMs, options).file
      .current_focus === "";
  };
  assert.equal(isReset(3_600_000), false);
  assert.equal(isReset(3_600_001), true);
  assert.equal(isReset(3_600_001, 7_200_000), false);
  assert.equal(isReset(0, 1, { left_at: example.liveness }), true);
  assert.equal(isReset(3_600_001, 1, { liveness: undefined }), true);
});

Deno.test("applyAction rejects an update that exceeds the size limit after truncation", () => {
  const { bytes, rejections } = applyReport({ fields: { other: "é".repeat(131_072) } });
  assert.equal(bytes, undefined);
  assert.match(rejections.join(), /maximum of 256 KiB/);
});

Deno.test("applyAction writes compact JSON if only that is within the size limit", () => {
  const { file } = applyReport({}, { ...example, samples: Array(100_000).fill(0) });
  assert.equal(file.samples.length, 100_000);
});

Deno.test("applyAction keeps long text within the size limit, and otherwise truncates it to 4 KiB between graphemes", () => {
  assert.equal(applyReport({ focus: "x".repeat(200_000) }).file.current_focus.length, 200_000);
  const countJsonBytes = (text) => encodeContent(JSON.stringify(text)).length;
  for (const grapheme of ["x", "\0", '"', "é", "e\u0301", "👩‍🔬", "🇳🇱"]) {
    const long = grapheme.repeat(300_000);
    const { file, warnings } = applyReport({
      focus: long,
      events: [long],
      concerns: [long, "x".repeat(4094)],
    });
    for (const text of [file.current_focus, file.recent_events[0].event, file.concerns[1]]) {
      assert.equal(text.replaceAll(grapheme, ""), "…", grapheme);
      assert.ok(countJsonBytes(text) <= 4096, grapheme);
      assert.ok(countJsonBytes(grapheme + text) > 4096, grapheme);
    }
    assert.equal(file.concerns[0].length, 4094);
    assert.equal(warnings.length, 1);
  }
});

Deno.test("applyAction adds an event, a focus and a sign-off to a file at the size limit", () => {
  let file = {};
  for (let index = 0; index < 30; index++) {
    file = applyReport({ focus: `task ${index}`, events: [`${index} ${"x".repeat(20_000)}`] }, file).file;
    assert.equal(file.current_focus, `task ${index}`);
    assert.equal(parseInt(listEvents(file)[0]), index);
  }
  const full = { ...example, current_focus: "" };
  full.current_focus = "x".repeat(256 * 1024 - encodeContent(full).length);
  assert.equal(applyReport({ leave: true }, full).file.left_at, example.liveness);
});

Deno.test("applyAction matches a concern with its truncated form", () => {
  const long = "x".repeat(300_000);
  const { file } = applyReport({ concerns: [long, "other"] }, {});
  assert.deepEqual(applyReport({ dropConcerns: [long] }, file).file.concerns, ["other"]);
  assert.deepEqual(applyReport({ concerns: [long] }, file).file.concerns, file.concerns.toReversed());
});

Deno.test("applyAction writes a file that passes the schema and has no problem, after any sequence of reports", async () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom(..."abc"));
  const texts = fc.array(text);
  const name = fc.constantFrom(
    "mood",
    "concerns",
    "active_threads",
    "recent_events",
    "current_focus",
    "liveness",
    "__proto__",
    "x",
  );
  const report = fc.record({
    input: fc.dictionary(name, fc.oneof(fc.jsonValue({ maxDepth: 2 }), texts), { maxKeys: 2 })
      .map((input) => JSON.parse(JSON.stringify(input))),
    dropThread: texts,
    dropConcern: texts,
    focus: text,
    mood: fc.oneof(text, fc.constant("tired")),
    event: texts,
    thread: fc.array(fc.oneof(
      text.map((part) => `${part}:${part}:${part}`),
      text.map((ref) => `issue:active:${ref}`),
      text.map((ref) => `thinking:completed:${ref}`),
    )),
    concern: texts,
  }, { requiredKeys: [] });
  const property = fc.property(fc.array(report, { minLength: 1 }), (reports) => {
    let stored = {};
    for (const [index, { input = {}, ...options }] of reports.entries()) {
      const nowMs = index * 1000;
      const { fields, problems: inputProblems } = validateFields(input, nowMs);
      if (inputProblems.some(isFatalProblem)) {
        assert.ok("current_focus" in input);
        continue;
      }
      const { update } = parseWriteOptions(options);
      const { bytes, file } = applyReports(
        stored,
        [{ ...update, fields: { ...fields, ...update.fields } }],
        nowMs,
      );
      assertPassesSchema(file);
      const { presence, problems } = parsePresence(bytes, nowMs);
      assert.deepEqual(problems, []);
      assert.equal(Date.parse(presence.liveness), nowMs);
      stored = presence;
    }
  });
  await fc.assert(property, { ...PROPERTY_OPTIONS, numRuns: 300 });
});

Deno.test("applyAction gives the same document for any split of a list of reports into batches", async () => {
  const shortText = fc.constantFrom(..."abcdefghijkl", "");
  // A few long texts cause truncation, and long refs cause rejection.
  const longText = fc.tuple(shortText, fc.constantFrom(5000, 90_000, 130_500)).map(([prefix, length]) =>
    prefix + "x".repeat(length)
  );
  const text = fc.oneof({ arbitrary: shortText, weight: 8 }, longText);
  const status = fc.constantFrom("active", "idle", "blocked", "completed");
  const report = fc.record({
    focus: text,
    mood: fc.constantFrom("tired", "", "invalid"),
    event: fc.array(text, { maxLength: 3 }),
    failure: shortText,
    thread: fc.array(fc.record({ type: fc.constant("issue"), ref: text, status }), { maxLength: 3 }),
    concern: text,
    drop_thread: shortText,
    drop_concern: text,
    leave: fc.constantFrom(true, false, false),
  }, { requiredKeys: [] });
  const reports = fc.array(fc.tuple(report, fc.constantFrom(true, false, false, false)), {
    maxLength: 20,
    size: "max",
  });
  const writeBatches = (batches, nowMs) =>
    batches.reduce((document, updates) => {
      const { bytes } = applyReports(document, updates, nowMs);
      return bytes ? parsePresence(bytes, nowMs).presence : document;
    }, example);

  const property = fc.property(reports, fc.constantFrom(0, 7_200_000), (reports, idleMs) => {
    const batches = [[]];
    for (const [options, endsBatch] of reports) {
      batches.at(-1).push(parseJsonOptions(options).update);
      if (endsBatch) batches.push([]);
    }
    const nowMs = WRITTEN_AT_MS + idleMs;
    assert.deepEqual(
      writeBatches(batches, nowMs),
      writeBatches(batches.flat().map((update) => [update]), nowMs),
    );
  });
  await fc.assert(property, { ...PROPERTY_OPTIONS, numRuns: 100 });
});

Deno.test("applyAction keeps a batch of small reports within the size limit", () => {
  const stored = { ...example, padding: "x".repeat(260_000) };
  const updates = Array.from({ length: 100 }, (_, index) => ({ events: ["語".repeat(index)] }));
  const { bytes, rejections } = applyReports(stored, updates, WRITTEN_AT_MS);
  assert.ok(bytes.length <= 256 * 1024);
  assert.ok(rejections.length > 0);
});
