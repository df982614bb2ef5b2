// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createChangeCheck } from "../../lib/file/watch.ts";
import { installFakeTime } from "../support/fake_time.ts";
import { createTempDirectory, writeInPlace } from "../support/files.ts";
import { waitUntil } from "../support/wait.ts";

Deno.test("createChangeCheck skips an idle file, but detects a rewrite with the same size and mtime", async () => {
  using home = createTempDirectory("one");
  using clock = installFakeTime({ toFake: ["performance"] });
  const rewriteFile = (text) => {
    writeInPlace(home.file, text);
    Deno.utimeSync(home.file, 1e9, 1e9);
  };
  const mayHaveChanged = createChangeCheck(home.file);
  const runChecks = (count) => Array.from({ length: count }, () => (clock.tick(250), mayHaveChanged()));

  // `ctime` may be unchanged too, if both writes fall in the same second.
  rewriteFile("one");
  runChecks(4);
  rewriteFile("two");
  assert.deepEqual(runChecks(1), [true]);
  runChecks(12);
  assert.deepEqual(runChecks(20).filter(Boolean), []);

  const getCtimeMs = () => Deno.statSync(home.file).ctime.getTime();
  const previousCtimeMs = getCtimeMs();
  await waitUntil(() => (rewriteFile("six"), getCtimeMs() !== previousCtimeMs));
  assert.deepEqual(runChecks(1), [true]);
});
