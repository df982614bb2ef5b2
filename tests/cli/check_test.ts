// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createPresence, createTempDirectory, example } from "../support/files.ts";
import { runCli } from "../support/process.ts";

async function runCheck(content?) {
  using home = createTempDirectory(content);
  const { code, stdout } = await runCli(["check", "--file", home.file]);
  return { code, text: stdout.replace(home.file, "FILE") };
}

Deno.test("check finds no problem in a stale but valid file", async () => {
  assert.deepEqual(await runCheck(example), { code: 0, text: "FILE: no problems\n" });
});

Deno.test("check lists every problem with its path and the expected value", async () => {
  const { code, text } = await runCheck(createPresence(5, { concerns: Array(30).fill(7) }));
  assert.equal(code, 1);
  assert.equal(text.split("\n").length, 34);
  assert.match(
    text,
    /^FILE: 32 problems\n {2}invalid at \/current_focus: current_focus is 5; expected a string/,
  );
  assert.match(text, /at \/concerns\/29: concerns\[29\] is 7; expected a string\n$/);
});

Deno.test("check reports a syntax error with its position, and a missing file", async () => {
  const cases = [['{\n  "version": 1\n  "mood": "idle"\n}', /line 3, column 3.*comma/], [
    undefined,
    /missing/,
  ]];
  for (const [content, expected] of cases) {
    const { code, text } = await runCheck(content);
    assert.equal(code, 1);
    assert.match(text, expected);
  }
});

Deno.test("check warns of each coercion and each key that resembles a field, and exits with 0", async () => {
  const { code, text } = await runCheck({
    version: "1",
    liveness: 1773870432,
    currentFocus: null,
    mood: "Focused",
    activeThreads: { type: "issue", ref: 267, status: "idle" },
    concerns: null,
    event: "Woke",
    Mood: "tired",
  });
  assert.equal(code, 0);
  assert.deepEqual(
    text.split("\n  warning: ").map((line) => line.split(/; coerced| is passed| is read/)[0]),
    [
      "FILE: no problems, 11 warnings",
      'version is "1"',
      "liveness is 1773870432",
      'key "currentFocus"',
      "current_focus is null",
      'key "activeThreads"',
      'active_threads is {"type":"issue","ref":267,"status":"idle"}',
      "active_threads[0].ref is 267",
      "concerns is null",
      'mood is "Focused"',
      'unknown key "event"',
      'unknown key "Mood"',
    ],
  );
});
