// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { parseDocument } from "../../lib/presence/parse.ts";
import { applyUpdate, parseThread, validateFields } from "../../lib/presence/update.ts";
import { example } from "../support/files.ts";
import { createThread, listEvents } from "../support/writer.ts";

const NOW = "2026-03-19T00:00:00Z";
const NOW_MS = Date.parse(NOW);

function getResult(update, stored = example) {
  const { presence, warnings } = applyUpdate(stored, update, NOW_MS);
  return { file: JSON.parse(JSON.stringify(presence)), warnings };
}

const createItems = (length, createItem) => Array.from({ length }, (_, index) => createItem(index));

Deno.test("applyUpdate changes only liveness for an empty update", () => {
  assert.deepEqual(getResult({}), { file: { ...example, liveness: NOW }, warnings: [] });
  assert.deepEqual(getResult({}, {}).file, { version: 1, liveness: NOW, current_focus: "" });
});

Deno.test("applyUpdate applies fields, then removals, then additions", () => {
  const input = {
    current_focus: "overridden",
    concerns: ["a", "b"],
    mood: null,
    liveness: "invalid",
    energy: 1,
  };
  const { file } = getResult({
    fields: validateFields(input, NOW_MS).fields,
    dropConcerns: ["a", "b", "absent"],
    dropThreads: ["#267", "hermes-consultation"],
    focus: "",
    concerns: ["b", "c", "b"],
    threads: [createThread("research", "idle", "https://a:1"), createThread("issue", "blocked", "#239")],
    events: ["one", "two"],
  });
  assert.deepEqual(file, {
    version: 1,
    liveness: NOW,
    current_focus: "",
    energy: 1,
    concerns: ["b", "c"],
    active_threads: [
      { type: "issue", ref: "#239", status: "blocked" },
      { type: "research", ref: "https://a:1", status: "idle" },
    ],
    recent_events: [
      { timestamp: NOW, event: "two" },
      { timestamp: NOW, event: "one" },
      ...example.recent_events,
    ],
  });
});

Deno.test("applyUpdate evicts a completed thread first and otherwise the last item, with a warning", () => {
  const threads = createItems(
    13,
    (index) => createThread("issue", [3, 5].includes(index) ? "completed" : "active", `${index}`),
  );
  const { file, warnings } = getResult(
    { threads, concerns: [..."abcdef"], events: createItems(21, String) },
    {},
  );
  assert.deepEqual(warnings, [
    'evicted thread "3" (issue, completed); the maximum is 10 threads',
    'evicted thread "5" (issue, completed); the maximum is 10 threads',
    'evicted thread "0" (issue, active); the maximum is 10 threads',
    'evicted concern "a"; the maximum is 5 concerns',
  ]);
  assert.deepEqual(listEvents(file), createItems(20, (index) => String(20 - index)));
});

Deno.test("applyUpdate evicts a blocked thread last", () => {
  const threads = createItems(
    11,
    (index) => createThread("issue", index === 0 ? "blocked" : "idle", `${index}`),
  );
  assert.deepEqual(getResult({ threads }, {}).warnings, [
    'evicted thread "1" (issue, idle); the maximum is 10 threads',
  ]);
});

Deno.test("applyUpdate ignores a blank event or concern", () => {
  const { file } = getResult({ events: ["", " "], concerns: [""] }, {});
  assert.equal(file.recent_events, undefined);
  assert.equal(file.concerns, undefined);
});

Deno.test("applyUpdate never evicts a new event in favour of events with future timestamps", () => {
  for (const timestamp of ["2026-03-19T01:00:00Z", "2026-03-19T00:00:30Z"]) {
    const stored = { ...example, recent_events: createItems(20, () => ({ timestamp, event: "future" })) };
    const { presence } = parseDocument(getResult({ events: ["one"] }, stored).file, NOW_MS);
    const events = listEvents(getResult({ events: ["two"] }, presence).file);
    assert.deepEqual(events, ["two", "one", ...Array(18).fill("future")]);
  }
});

Deno.test("applyUpdate replaces the newest event with a failure that repeats it, and no other event", () => {
  const [newest, older] = listEvents(example);
  const { file } = getResult({ failure: newest });
  assert.deepEqual(file.recent_events, example.recent_events.with(0, { timestamp: NOW, event: newest }));
  assert.deepEqual(listEvents(getResult({ failure: older }).file), [older, newest, older]);
  assert.deepEqual(listEvents(getResult({ events: [newest] }).file), [newest, newest, older]);
});

Deno.test("validateFields omits an invalid optional value, and describes it", () => {
  const { fields, problems } = validateFields({ concerns: 7, mood: "calm" }, NOW_MS);
  assert.deepEqual(fields, {});
  assert.match(problems.map(({ message }) => message).join("\n"), /concerns is 7.*\n.*"calm".*focused/);
});

Deno.test("validateFields omits an array whose items are all invalid, and keeps an empty array", () => {
  const { fields, problems } = validateFields({
    recent_events: [{ timestamp: "2026-03-18T21:00:00", event: "x" }],
    active_threads: [createThread("pr", "idle", "1")],
  }, NOW_MS);
  assert.deepEqual(fields, {});
  assert.deepEqual(problems.map(({ isRejected }) => isRejected), [true, true]);
  assert.deepEqual(validateFields({ concerns: [] }, NOW_MS).fields, { concerns: [] });
});

Deno.test("parseThread names the invalid part of a thread", () => {
  assert.match(parseThread("issue:Done:#239").reason, /^status is "Done"; expected one of active/);
});

Deno.test("applyUpdate never evicts the thread that it adds", () => {
  const active_threads = createItems(10, (index) => createThread("issue", "blocked", `${index}`));
  for (const status of ["active", "completed"]) {
    const thread = createThread("pr_review", status, "#267");
    const { file } = getResult({ threads: [thread] }, { active_threads });
    assert.deepEqual(file.active_threads, [thread, ...active_threads.slice(0, -1)]);
  }
});

Deno.test("applyUpdate warns of a dropped ref that matches nothing and has the form TYPE:STATUS:REF", () => {
  assert.deepEqual(getResult({ dropThreads: ["issue:idle:#239", "absent", "https://a:1"] }).warnings, [
    'no thread has the ref "issue:idle:#239"; --drop-thread takes only the ref, such as "#239"',
  ]);
  const stored = { active_threads: [createThread("issue", "idle", "issue:idle:#239")] };
  assert.deepEqual(getResult({ dropThreads: ["issue:idle:#239"] }, stored).warnings, []);
});
