// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { parseFileContent, readPresenceFile } from "../../lib/file/read.ts";
import { createPresence, createTempDirectory, formatSecondsAgo } from "../support/files.ts";

Deno.test("readPresenceFile dates a file by its ctime, so a backdated mtime causes no future_liveness", () => {
  using home = createTempDirectory(createPresence());
  const backdated = new Date(formatSecondsAgo(3600));
  Deno.utimeSync(home.file, backdated, backdated);
  const content = readPresenceFile(home.file);
  assert.ok(Math.abs(content.changedAtMs - Date.now()) < 10_000, new Date(content.changedAtMs).toISOString());
  assert.deepEqual(parseFileContent(content, Date.now()).problems, []);
});
