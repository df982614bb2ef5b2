// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createRun, EMPTY_REGISTRY } from "../../lib/writer/run_registry.ts";
import { runTransaction } from "../../lib/writer/transaction.ts";
import { installFakeTime } from "../support/fake_time.ts";
import {
  addSignOff,
  createPresence,
  createTempDirectory,
  encodeContent,
  formatSecondsAgo,
  listDirectory,
  readJson,
  writeAtomically,
} from "../support/files.ts";

const sendHeartbeat = (file, options) =>
  runTransaction(file, { kind: "heartbeat", run: createRun(true, 0) }, options);

/** Returns transaction options that call `callback` between each read of the file and its replacement. */
const withCallbackAfterRead = (callback) => ({
  registryStore: { read: () => (callback(), EMPTY_REGISTRY), save() {} },
});

Deno.test("runTransaction restarts up to three times if a writer without the lock saves, and then writes", async () => {
  for (const [saveCount, expectedFocus] of [[0, "first"], [1, "save 1"], [3, "save 3"], [9, "save 3"]]) {
    using home = createTempDirectory(createPresence("first"));
    let attemptCount = 0;
    const options = withCallbackAfterRead(() => {
      if (++attemptCount <= saveCount) writeAtomically(home.file, createPresence(`save ${attemptCount}`));
    });
    const { kind } = await runTransaction(
      home.file,
      { kind: "report", updates: [{ events: ["added"] }] },
      options,
    );
    assert.equal(kind, "completed");
    assert.equal(readJson(home.file).current_focus, expectedFocus);
    assert.equal(readJson(home.file).recent_events.length, 1);
    assert.deepEqual(listDirectory(home.dir), ["presence.json", "presence.json.lock"]);
  }
});

Deno.test("a heartbeat changes only liveness, under the key that the writer used", async () => {
  for (const key of ["liveness", "Liveness"]) {
    const content = {
      version: "1",
      [key]: formatSecondsAgo(9000),
      currentFocus: "x",
      mood: "calm",
      concerns: [..."abcdef"],
    };
    using home = createTempDirectory(content);
    await sendHeartbeat(home.file);
    assert.ok(Date.parse(readJson(home.file)[key]) > Date.parse(content[key]));
    assert.deepEqual({ ...readJson(home.file), [key]: 0 }, { ...content, [key]: 0 });
    assert.deepEqual(listDirectory(home.dir), ["presence.json", "presence.json.lock"]);
  }
});

Deno.test("a heartbeat skips a file that is signed off, invalid or of another version", async () => {
  const contents = [
    addSignOff(createPresence()),
    "{",
    createPresence(5),
    { version: 2 },
    createPresence("x", { liveness: formatSecondsAgo(-999) }),
  ];
  for (const content of contents) {
    using home = createTempDirectory(content);
    assert.equal((await sendHeartbeat(home.file)).kind, "completed");
    assert.deepEqual(Deno.readFileSync(home.file), encodeContent(content));
  }
});

Deno.test("a heartbeat skips a file that a writer without the lock has changed since the read", async () => {
  using home = createTempDirectory(createPresence("old"));
  const content = createPresence("new");
  await sendHeartbeat(home.file, withCallbackAfterRead(() => writeAtomically(home.file, content)));
  assert.deepEqual(readJson(home.file), content);
  assert.deepEqual(listDirectory(home.dir), ["presence.json", "presence.json.lock"]);
});

Deno.test("a heartbeat is written after the clock has been set back", async () => {
  using home = createTempDirectory(createPresence());
  using _clock = installFakeTime({ toFake: ["Date"], now: Date.now() - 3_600_000 });
  await sendHeartbeat(home.file);
  assert.equal(Date.parse(readJson(home.file).liveness), Date.now());
});
