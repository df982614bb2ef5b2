// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { watchFile } from "../../lib/file/watch.ts";
import { installFakeTime } from "../support/fake_time.ts";
import {
  createFifo,
  createPresence,
  createTempDirectory,
  writeAtomically,
  writeInPlace,
} from "../support/files.ts";
import { startServiceProcess } from "../support/service.ts";
import { delay } from "../support/wait.ts";

/** Each function writes `file`, in directory `dir`, and ends with the focus "final". */
const WRITE_METHODS = {
  "an in-place write": (file) => writeInPlace(file, createPresence("final")),
  "an atomic rename": (file) => writeAtomically(file, createPresence("final")),
  "a FIFO in the directory": async (file, dir) => {
    createFifo(`${dir}/pipe`);
    await delay(100);
    writeAtomically(file, createPresence("final"));
  },
  "5,000 writes in a burst": (file) => {
    for (let index = 0; index < 5000; index++) {
      (index % 2 ? writeAtomically : writeInPlace)(file, createPresence(`step ${index}`));
    }
    writeInPlace(file, createPresence("final"));
  },
};

for (const [name, writeFile] of Object.entries(WRITE_METHODS)) {
  Deno.test(`serve delivers the last write, with no transient problem, after ${name}`, async () => {
    await using service = await startServiceProcess({ content: createPresence("first") });
    const client = await service.openFeed();
    await writeFile(service.file, service.dir);
    await client.waitForFocus("final");
    service.writeFile(createPresence("and again"));
    await client.waitForFocus("and again");
    assert.deepEqual(client.problemCodes, []);
    assert.equal((await service.stop("SIGTERM")).code, 0);
  });
}

Deno.test("serve reads a file whose directory is created after startup", async () => {
  using home = createTempDirectory();
  await using service = await startServiceProcess({ file: `${home.dir}/later/presence.json` });
  const client = await service.openFeed();
  assert.equal(client.last.status, "away");
  assert.deepEqual(client.problemCodes, ["missing"]);
  Deno.mkdirSync(`${home.dir}/later`);
  service.writeFile(createPresence("final"));
  await client.waitForFocus("final");
  assert.deepEqual(client.problemCodes, ["missing"]);
});

Deno.test("serve follows a symlink, also after its target changes", async () => {
  using home = createTempDirectory();
  using firstTarget = createTempDirectory(createPresence("one"));
  using secondTarget = createTempDirectory(createPresence("two"));
  Deno.symlinkSync(firstTarget.file, home.file);
  await using service = await startServiceProcess({ file: home.file });
  const client = await service.openFeed();
  writeAtomically(firstTarget.file, createPresence("one again"));
  await client.waitForFocus("one again");
  Deno.symlinkSync(secondTarget.file, `${home.dir}/link`);
  Deno.renameSync(`${home.dir}/link`, home.file);
  await client.waitForFocus("two");
  writeAtomically(secondTarget.file, createPresence("two again"));
  await client.waitForFocus("two again");
  assert.deepEqual(client.problemCodes, []);
});

Deno.test("watchFile throttles its reads during a write burst, and reads the last write", async () => {
  using home = createTempDirectory(createPresence());
  using clock = installFakeTime();
  const focuses = [];
  const recordFocusSlowly = ({ presence }) => (focuses.push(presence.current_focus), clock.jump(5));
  const { poll } = watchFile(home.file, recordFocusSlowly, clock.signal);
  for (let index = 1; index <= 200; index++) {
    writeAtomically(home.file, createPresence(`step ${index}`));
    poll();
    await clock.tickAsync(1);
  }
  await clock.tickAsync(20);
  assert.ok(focuses.length < 20, `${focuses.length} reads`);
  assert.equal(focuses.at(-1), "step 200");
});
