// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { startTestSource } from "../support/file_source.ts";
import { createPresence, encodeContent, formatSecondsAgo, writeInPlace } from "../support/files.ts";

const HOUR_MS = 3_600_000;
const getStatuses = ({ snapshots }) => snapshots.map(({ status }) => status);

Deno.test("the file source emits away within one tick of away_at, without a file event", async () => {
  await using source = startTestSource({ content: createPresence("last update"), staleTimeoutMs: 20_100 });
  await source.clock.tickAsync(21_000);
  const delayMs = Date.parse(source.last.now) - Date.parse(source.last.away_at);
  assert.deepEqual(getStatuses(source), ["active", "away"]);
  assert.equal(source.last.presence.current_focus, "last update");
  assert.ok(delayMs > 0 && delayMs <= 250, `${delayMs} ms late`);
});

Deno.test("the file source's refresh follows a wall clock step in either direction", async () => {
  await using source = startTestSource({ content: createPresence() });
  for (const stepMs of [HOUR_MS, -HOUR_MS]) {
    source.clock.stepWallClock(stepMs);
    source.refresh();
  }
  assert.deepEqual(getStatuses(source), ["active", "away", "active"]);
});

Deno.test("the file source delays away by at most a minute when the wall clock is set back", async () => {
  await using source = startTestSource({ content: createPresence(), staleTimeoutMs: 2000 });
  source.clock.stepWallClock(-HOUR_MS);
  await source.clock.tickAsync(62_000);
  assert.equal(source.last.status, "active");
  await source.clock.tickAsync(750);
  assert.equal(source.last.status, "away");
  assert.ok(source.last.now < source.last.away_at);
});

Deno.test("the file source reports a syntax error after 1 s, and keeps the last valid presence until deletion", async () => {
  await using source = startTestSource({ content: createPresence("valid") });
  const { presence, away_at } = source.last;
  await source.writeFile("{");
  await source.clock.tickAsync(749);
  assert.deepEqual(source.problemCodes, []);
  await source.clock.tickAsync(251);
  assert.deepEqual(source.problemCodes, ["not_json"]);
  assert.equal(source.last.status, "active");
  assert.deepEqual(source.last.presence, presence);
  assert.equal(source.last.away_at, away_at);

  await source.writeFile(createPresence(5));
  assert.equal(source.last.problems[0].code, "invalid");
  assert.deepEqual(source.last.presence, presence);

  Deno.removeSync(source.file);
  await source.clock.tickAsync(1250);
  assert.equal(source.last.problems[0].code, "missing");
  assert.equal(source.last.status, "away");
  assert.equal(source.last.presence, null);
});

const SLOW_WRITES = {
  "a partial write": {
    beginWrite: ({ file }) => writeInPlace(file, encodeContent(createPresence("final")).subarray(0, 30)),
  },
  "a deleted file": { beginWrite: ({ file }) => Deno.removeSync(file) },
  "a deleted directory": {
    beginWrite: ({ dir }) => Deno.removeSync(dir, { recursive: true }),
    resumeWrite: ({ dir }) => Deno.mkdirSync(dir),
  },
};

for (const [name, { beginWrite, resumeWrite }] of Object.entries(SLOW_WRITES)) {
  Deno.test(`the file source reports no problem for ${name} that is replaced within 1 s`, async () => {
    await using source = startTestSource({ content: createPresence("first") });
    beginWrite(source);
    await source.clock.tickAsync(900);
    resumeWrite?.(source);
    for (const focus of ["final", "and again"]) {
      await source.writeFile(createPresence(focus));
      assert.equal(source.last.presence.current_focus, focus);
      assert.deepEqual(source.problemCodes, []);
    }
  });
}

Deno.test("the file source emits an unknown version as raw, and clears the last valid presence", async () => {
  await using source = startTestSource({ content: createPresence() });
  await source.writeFile({ version: 2, agents: [] });
  assert.equal(source.last.status, "unknown");
  assert.equal(source.last.presence, null);
  assert.deepEqual(source.last.raw, { version: 2, agents: [] });
  await source.writeFile("[]");
  assert.deepEqual(source.problemCodes, ["unknown_version", "invalid"]);
  assert.equal(source.last.presence, null);
  assert.equal(source.last.raw, null);
});

Deno.test("the file source still rejects a future liveness when the clock reaches it", async () => {
  await using source = startTestSource({ content: createPresence("valid") });
  await source.writeFile(createPresence("early", { liveness: formatSecondsAgo(-62) }));
  await source.clock.tickAsync(15_000);
  assert.deepEqual(source.problemCodes, ["future_liveness"]);
  assert.equal(source.last.presence.current_focus, "valid");
});

Deno.test("the file source emits a write that just precedes the abort, and leaves no timer", async () => {
  await using source = startTestSource({ content: createPresence("first") });
  writeInPlace(source.file, createPresence("last"));
  source.clock.abort();
  await source.stopped;
  assert.equal(source.last.presence.current_focus, "last");
  assert.equal(source.clock.countTimers(), 0);
});

Deno.test("the file source reports past_liveness for a new write, but not for an old file at startup", async () => {
  const content = createPresence("old", { liveness: formatSecondsAgo(86_400) });
  await using source = startTestSource({ content });
  await source.writeFile(createPresence("a little late", { liveness: formatSecondsAgo(299) }));
  assert.deepEqual(source.problemCodes, []);
  await source.writeFile(createPresence("New York", { liveness: formatSecondsAgo(5 * 3600) }));
  assert.equal(source.last.status, "away");
  assert.deepEqual(source.problemCodes, ["past_liveness"]);
  assert.match(source.last.problems[0].message, /clock and time zone/);
  await source.writeFile(createPresence("fixed"));
  assert.equal(source.last.status, "active");
  assert.deepEqual(source.last.problems, []);
});

Deno.test("an idle file source emits a write that raises no event within 750 ms", async () => {
  const initial = createPresence("first");
  await using source = startTestSource({ content: initial });
  for (let index = 0; index < 4; index++) {
    source.clock.tick(20_000 + index * 200);
    await source.clock.tickAsync(0);
    writeInPlace(source.file, { ...initial, current_focus: "x".repeat(index) });
    // `tick` is synchronous, so no file system event can arrive during it.
    source.clock.tick(750);
    assert.equal(source.last.presence.current_focus, "x".repeat(index));
  }
});

Deno.test("the file source reports a deletion that just precedes the abort", async () => {
  await using source = startTestSource({ content: createPresence() });
  Deno.removeSync(source.file);
  await source.clock.tickAsync(300);
  source.clock.abort();
  await source.clock.tickAsync(1000);
  assert.equal(source.last.status, "away");
  assert.deepEqual(source.problemCodes, ["missing"]);
});
