// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createFifo, createPresence, encodeContent, writeAtomically } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { getMemoryMb, UNPRIVILEGED_ARGV } from "../support/process.ts";
import { startServiceProcess } from "../support/service.ts";

/** Each value is the expected problem code, and a function that creates the file at `path`. */
const INVALID_FILES = {
  "4 GiB": ["too_large", (path) => (writeAtomically(path, ""), Deno.truncateSync(path, 2 ** 32))],
  "nesting 100,000 deep": [
    "too_large",
    (path) => writeAtomically(path, "[".repeat(100_000) + "]".repeat(100_000)),
  ],
  "100,000 open brackets": ["not_json", (path) => writeAtomically(path, "[".repeat(100_000))],
  "100,000 invalid items": [
    "invalid",
    (path) => writeAtomically(path, createPresence("valid", { concerns: Array(100_000).fill(0) })),
  ],
  "80,000 empty threads": [
    "invalid",
    (path) => writeAtomically(path, createPresence("valid", { active_threads: Array(80_000).fill({}) })),
  ],
  "a 250 KB invalid value": [
    "invalid",
    (path) => writeAtomically(path, createPresence("valid", { mood: "x".repeat(250_000) })),
  ],
  "a FIFO": ["unreadable", createFifo],
  "a device": ["unreadable", (path) => Deno.symlinkSync("/dev/zero", path)],
  "a directory": ["unreadable", (path) => Deno.mkdirSync(path)],
  "a symlink loop": ["unreadable", (path) => Deno.symlinkSync(path, path)],
  "no read permission": [
    "unreadable",
    (path) => Deno.writeFileSync(path, encodeContent(createPresence("hidden")), { mode: 0 }),
  ],
};

for (const [name, [code, createFile]] of Object.entries(INVALID_FILES)) {
  withPrerequisites("linux")(
    `serve reports an invalid file in bounded size and memory, until the next valid write: ${name}`,
    async () => {
      await using service = await startServiceProcess({
        content: createPresence("valid"),
        product: UNPRIVILEGED_ARGV,
      });
      const client = await service.openFeed();
      Deno.removeSync(service.file);
      createFile(service.file);
      const snapshot = await client.waitForProblem(code);
      assert.equal(snapshot.presence.current_focus, "valid");
      assert.ok(encodeContent(snapshot).length < 5000);
      assert.ok(!JSON.stringify(snapshot).includes(service.dir));
      assert.ok(getMemoryMb(service.pid, "VmHWM") < 150);

      Deno.removeSync(service.file);
      service.writeFile(createPresence("fixed"));
      assert.deepEqual((await client.waitForFocus("fixed")).problems, []);
      assert.equal((await service.stop("SIGTERM")).code, 0);
    },
  );
}
