// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createFifo, createPresence, createTempDirectory } from "../support/files.ts";
import { PRODUCT_ARGV } from "../support/process.ts";
import { startServiceProcess } from "../support/service.ts";

/** Alternates between a valid and an invalid mood, so that each write produces a log line. */
async function toggleProblem(service, writeCount) {
  const client = await service.openFeed();
  for (let index = 0; index < writeCount; index++) {
    service.writeFile(createPresence(`step ${index}`, index % 2 ? {} : { mood: "calm" }));
    await client.waitForFocus(`step ${index}`);
  }
}

Deno.test("serve keeps running when its standard error is a closed or full pipe", async () => {
  using home = createTempDirectory();
  createFifo(home.file);
  const pipeScripts = [
    'true < "$0" & exec "$@" 2> "$0"',
    'exec 3<> "$0"; head -c 65000 /dev/zero >&3; exec "$@" 2>&3',
  ];
  for (const script of pipeScripts) {
    // A pipe holds 16 KiB on macOS, where writing 65,000 bytes would block the shell.
    if (script.includes("65000") && Deno.build.os !== "linux") continue;
    await using service = await startServiceProcess({
      content: createPresence(),
      product: ["sh", "-c", script, home.file, ...PRODUCT_ARGV],
    });
    await toggleProblem(service, 20);
    assert.equal((await service.stop("SIGTERM")).code, 0);
  }
});
