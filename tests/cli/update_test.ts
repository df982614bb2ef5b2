// @ts-nocheck: tests are untyped
// What `update` does to the document. tests/cli/update_file_test.ts covers the file system.
import assert from "node:assert/strict";
import {
  createPresence,
  createTempDirectory,
  encodeContent,
  example,
  formatSecondsAgo,
  listDirectory,
  readJson,
  writeAtomically,
} from "../support/files.ts";
import { assertIsFresh, assertUpdateFails, createRecentExample, runUpdate } from "../support/writer.ts";

const { mood: _, ...exampleWithoutMood } = example;
const readWithoutLiveness = (file) => ({ ...readJson(file), liveness: example.liveness });

Deno.test("update rejects an invalid mood, and writes the rest", async () => {
  using home = createTempDirectory(example);
  const { code, stderr } = await runUpdate(home.file, ["--mood", "calm", "--focus", "Still here"]);
  assert.equal(code, 1);
  assert.match(stderr, /"calm"; expected one of focused/);
  assert.equal(readJson(home.file).current_focus, "Still here");
  assertIsFresh(home.file);
});

Deno.test("update keeps the stored values in place of invalid ones", async () => {
  using home = createTempDirectory(createRecentExample());
  const args = ["--stdin", "--mood", "calm", "--thread", "issue:Done:#239"];
  const { code, stderr } = await runUpdate(home.file, args, { input: { concerns: 7 } });
  assert.equal(code, 1);
  assert.match(stderr, /"calm".*focused.*\n.*"Done".*\n.*concerns is 7/);
  assert.deepEqual(readWithoutLiveness(home.file), example);
});

Deno.test("update accepts colons in a thread's ref, and rejects a thread with a missing part", async () => {
  using home = createTempDirectory();
  const { code, stderr } = await runUpdate(home.file, [
    "--thread",
    "research:idle:https://a:1",
    "--thread=#239",
  ]);
  assert.deepEqual(readJson(home.file).active_threads, [{
    type: "research",
    ref: "https://a:1",
    status: "idle",
  }]);
  assert.equal(code, 1);
  assert.match(stderr, /thread "#239": expected TYPE:STATUS:REF/);
});

Deno.test("update names an evicted item, and exits with 0", async () => {
  using home = createTempDirectory(createPresence("", { concerns: [..."abcde"] }));
  const { code, stderr } = await runUpdate(home.file, ["--concern", "f"]);
  assert.equal(code, 0);
  assert.equal(stderr, 'timmy-presence: evicted concern "e"; the maximum is 5 concerns\n');
});

Deno.test("update recovers the valid values of an invalid file, and backs it up only if data is lost", async () => {
  const json = JSON.stringify(createRecentExample());
  const blank = { version: 1, liveness: example.liveness, current_focus: "" };
  const cases = [
    [createRecentExample({ liveness: "2026-03-18T21:47:12" }), example, false],
    [createRecentExample({ liveness: "2999-01-01T00:00:00Z", version: "1" }), example, false],
    [json.slice(0, -1), example, false],
    ["{", blank, false],
    [
      createRecentExample({ mood: "calm", current_focus: 5 }),
      { ...exampleWithoutMood, current_focus: "" },
      true,
    ],
    [
      json.slice(0, json.indexOf("barks")),
      { ...exampleWithoutMood, concerns: example.concerns.slice(0, 1) },
      true,
    ],
    [createPresence("x".repeat(300_000)), blank, true],
  ];
  await Promise.all(cases.map(async ([content, expected, isBackedUp]) => {
    using home = createTempDirectory(content);
    const { code, stderr } = await runUpdate(home.file);
    assert.equal(code, 0);
    assert.equal(stderr.includes(`${home.file}.broken`), isBackedUp);
    assert.equal(listDirectory(home.dir).includes("presence.json.broken"), isBackedUp);
    if (isBackedUp) assert.deepEqual(Deno.readFileSync(`${home.file}.broken`), encodeContent(content));
    assert.deepEqual(readWithoutLiveness(home.file), expected);
    assertIsFresh(home.file);
  }));
});

Deno.test("update keeps the newest backup and the four before it", async () => {
  using home = createTempDirectory();
  for (let index = 1; index <= 6; index++) {
    writeAtomically(home.file, createPresence("", { mood: `invalid ${index}` }));
    await runUpdate(home.file);
  }
  const backups = listDirectory(home.dir).filter((name) => name.includes(".broken"));
  assert.deepEqual(
    backups.map((name) => readJson(`${home.dir}/${name}`).mood),
    [6, 5, 4, 3, 2].map((index) => `invalid ${index}`),
  );
});

Deno.test("update --leave signs off, and the next update resets the focus, the mood and active threads", async () => {
  using home = createTempDirectory(createRecentExample({ energy: 1 }));
  await runUpdate(home.file, ["--leave"]);
  const signedOff = readJson(home.file);
  assert.equal(signedOff.left_at, signedOff.liveness);
  assert.equal(signedOff.current_focus, example.current_focus);
  await runUpdate(home.file);
  assert.deepEqual(readWithoutLiveness(home.file), {
    ...exampleWithoutMood,
    current_focus: "",
    active_threads: example.active_threads.map((thread) => ({ ...thread, status: "idle" })),
    energy: 1,
  });
});

Deno.test("update resets the focus and the mood of a three-day-old file, unless the stale timeout is longer", async () => {
  const cases = [[{}, "", undefined], [{ TIMMY_PRESENCE_AWAY_AFTER: "300000" }, "Deploying", "excited"]];
  for (const [env, expectedFocus, expectedMood] of cases) {
    using home = createTempDirectory(
      createPresence("Deploying", { liveness: formatSecondsAgo(3 * 86_400), mood: "excited" }),
    );
    await runUpdate(home.file, [], { env });
    assert.equal(readJson(home.file).current_focus, expectedFocus);
    assert.equal(readJson(home.file).mood, expectedMood);
  }
});

Deno.test("update coerces standard input and the flags, and warns of an unknown key that resembles a field", async () => {
  using home = createTempDirectory(createRecentExample());
  const input = { currentFocus: null, Concerns: "one", activeThreads: null, focus: "meant as the focus" };
  const args = ["--stdin", "--mood", "TIRED", "--thread", "PR review:Blocked:1"];
  const { code, stderr } = await runUpdate(home.file, args, { input });
  const { current_focus, concerns, mood, active_threads } = readJson(home.file);
  assert.equal(code, 0);
  assert.deepEqual({ current_focus, concerns, mood, active_threads }, {
    current_focus: "",
    concerns: ["one"],
    mood: "tired",
    active_threads: [{ type: "pr_review", ref: "1", status: "blocked" }],
  });
  assert.match(stderr, /^timmy-presence: unknown key "focus" .* current_focus.*\n$/);
});

Deno.test("update leaves a file of another version unchanged, and explains how to proceed", async () => {
  using home = createTempDirectory({ version: 2 });
  await assertUpdateFails(home.file, 1, /version is 2.*rename or delete the file/);
});

Deno.test("update rejects a thread with a blank ref", async () => {
  using home = createTempDirectory();
  for (const thread of ["issue:active:", "issue:active: "]) {
    const { code, stderr } = await runUpdate(home.file, ["--thread", thread]);
    assert.equal(code, 1);
    assert.match(stderr, /its ref is blank/);
    assert.equal(readJson(home.file).active_threads, undefined);
  }
});

Deno.test("update backs up the file before it truncates a stored text, but not before it truncates a new one", async () => {
  const long = "x".repeat(200_000);
  for (const [storedFocus, isBackedUp] of [[long, true], ["short", false]]) {
    const content = createPresence(storedFocus);
    using home = createTempDirectory(content);
    const { code, stderr } = await runUpdate(home.file, ["--options-stdin"], {
      input: { event: long + long },
    });
    assert.equal(code, 0);
    assert.equal(stderr.includes(`${home.file}.broken`), isBackedUp);
    assert.equal(listDirectory(home.dir).includes("presence.json.broken"), isBackedUp);
    if (isBackedUp) assert.deepEqual(readJson(`${home.file}.broken`), content);
  }
});

Deno.test("update --failure keeps one event for a failure that repeats", async () => {
  using home = createTempDirectory();
  for (let count = 0; count < 2; count++) await runUpdate(home.file, ["--failure", "OSError"]);
  assert.deepEqual(readJson(home.file).recent_events.map(({ event }) => event), ["OSError"]);
});
