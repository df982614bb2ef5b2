// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { dirname } from "node:path";
import { example, listDirectory, readJson } from "../support/files.ts";
import { startServiceProcess } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

Deno.test("demo writes only a temporary file, which it removes on exit", async () => {
  await using service = await startServiceProcess({ command: "demo", content: example });
  const { status, presence } = await service.fetchSnapshot();
  assert.equal(status, "active");
  assert.equal(presence.mood, "focused");
  const [, demoDirectory] = await waitUntil(() => / in (\S+)\/presence.json/.exec(service.stdout));
  assert.equal((await service.stop("SIGINT")).code, 0);
  assert.throws(() => Deno.statSync(demoDirectory), Deno.errors.NotFound);
  assert.deepEqual(listDirectory(service.dir), ["presence.json"]);
  assert.deepEqual(readJson(service.file), example);
});

Deno.test("demo reports its missing file without the update hint of serve", async () => {
  await using service = await startServiceProcess({ command: "demo" });
  const client = await service.openFeed();
  const [, file] = await waitUntil(() => / in (\S+presence.json)/.exec(service.stdout));
  const { problems } = await waitUntil(() => {
    if (listDirectory(dirname(file)).includes("presence.json")) Deno.removeSync(file);
    return client.last.problems[0]?.code === "missing" && client.last;
  });
  assert.equal(problems[0].message, "there is no presence file; the demo writes it again in a moment");
  await service.stop("SIGTERM");
});
