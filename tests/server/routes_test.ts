// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { schema } from "../../lib/presence/schema.ts";
import { PAGE_SCRIPTS } from "../../lib/server/page_scripts.ts";
import { installFakeTime } from "../support/fake_time.ts";
import { createPresence, example, listDirectory } from "../support/files.ts";
import { startServiceInProcess } from "../support/in_process.ts";
import { sendRawRequest } from "../support/service.ts";

Deno.test("the data routes and the feed return the same snapshot and presence", async () => {
  await using service = await startServiceInProcess({ content: example });
  const response = await fetch(`${service.url}snapshot.json`);
  assert.equal(response.headers.get("cache-control"), "no-store");
  for (const { now, ...rest } of [await response.json(), (await service.openFeed()).last]) {
    assert.ok(Math.abs(Date.parse(now) - Date.now()) < 5000);
    const away_at = "2026-03-18T21:52:12Z";
    assert.deepEqual(rest, {
      type: "snapshot",
      status: "away",
      away_at,
      presence: example,
      raw: null,
      problems: [],
    });
  }
  assert.deepEqual(await (await fetch(`${service.url}presence.json`)).json(), example);
  assert.deepEqual(await (await fetch(`${service.url}schema.json`)).json(), schema);
});

Deno.test("without a presence file, the server is healthy, reports the problem and creates no file", async () => {
  await using service = await startServiceInProcess();
  assert.equal((await sendRawRequest(service.port, "/health")).status, 200);
  assert.equal((await sendRawRequest(service.port, "/presence.json")).status, 404);
  const { message } = (await service.fetchSnapshot()).problems[0];
  assert.match(message, /no presence file/);
  assert.ok(!message.includes(service.dir));
  assert.deepEqual(listDirectory(service.dir), []);
});

Deno.test("the server serves no file from disk, and rejects write methods", async () => {
  await using service = await startServiceInProcess({ content: createPresence() });
  Deno.writeTextFileSync(`${service.dir}/memory.db`, "private");
  for (
    const path of [
      "/memory.db",
      "/../memory.db",
      "/%2e%2e/deno.json",
      "/main.ts",
      `/${service.dir}/memory.db`,
    ]
  ) {
    assert.ok([400, 404].includes((await sendRawRequest(service.port, path)).status), path);
  }
  for (const method of ["POST", "PUT", "DELETE"]) {
    assert.equal((await sendRawRequest(service.port, "/presence.json", {}, { method })).status, 405);
  }
});

Deno.test("the server responds over HTTP/1.1 to a request that offers an h2c upgrade", async () => {
  await using service = await startServiceInProcess({ content: createPresence("plain") });
  const { status, text } = await sendRawRequest(service.port, "/presence.json", {
    Connection: "Upgrade",
    Upgrade: "h2c",
  });
  assert.equal(status, 200);
  assert.match(text, /"plain"/);
});

Deno.test("the page has a strict Content-Security-Policy and Referrer-Policy", async () => {
  await using service = await startServiceInProcess();
  const { text } = await sendRawRequest(service.port, "/");
  assert.match(text, /content-security-policy: default-src 'none'; script-src 'self';/i);
  assert.match(text, /referrer-policy: no-referrer/i);
});

Deno.test("the assets are compressed and revalidate with 304, and the data has no encoding or ETag", async () => {
  await using service = await startServiceInProcess({ content: example });
  for (const path of ["/", "/style.css", ...Object.keys(PAGE_SCRIPTS)]) {
    const { text } = await sendRawRequest(service.port, path, {
      "Accept-Encoding": "gzip, deflate, br, zstd",
    });
    const etag = /etag: (\S+)/i.exec(text)[1];
    assert.equal((await sendRawRequest(service.port, path, { "If-None-Match": etag })).status, 304);
    const fetchText = async (encoding) => {
      const response = await fetch(service.url + path.slice(1), { headers: { "Accept-Encoding": encoding } });
      return response.text();
    };
    assert.equal(await fetchText("br"), await fetchText("identity"));
    assert.equal(await fetchText("gzip"), await fetchText("identity"));
  }
  assert.doesNotMatch(
    (await sendRawRequest(service.port, "/", { "Accept-Encoding": "br;q=0, identity" })).text,
    /content-encoding/i,
  );
  assert.doesNotMatch(
    (await sendRawRequest(service.port, "/snapshot.json", { "Accept-Encoding": "gzip" })).text,
    /content-encoding|etag/i,
  );
});

Deno.test("the asset routes honour Accept-Encoding and If-None-Match", async () => {
  await using service = await startServiceInProcess();
  const encodings = {
    "gzip, br": "br",
    "br;q=0.1, gzip": "gzip",
    "GZIP": "gzip",
    "*": "br",
    "zstd": undefined,
  };
  for (const [acceptEncoding, expected] of Object.entries(encodings)) {
    const { text } = await sendRawRequest(service.port, "/", { "Accept-Encoding": acceptEncoding });
    assert.equal(/content-encoding: (\w+)/i.exec(text)?.[1], expected, acceptEncoding);
  }
  for (const [ifNoneMatch, status] of [["*", 304], ['"other"', 200]]) {
    assert.equal((await sendRawRequest(service.port, "/", { "If-None-Match": ifNoneMatch })).status, status);
  }
});

Deno.test("the server sets `now` to the current time in each response and first snapshot", async () => {
  using clock = installFakeTime({ toFake: ["Date"] });
  await using service = await startServiceInProcess({ content: createPresence() });
  for (let index = 0; index < 3; index++) {
    clock.stepWallClock(1234);
    assert.equal(Date.parse((await service.fetchSnapshot()).now), clock.now);
    assert.equal(Date.parse((await service.openFeed()).last.now), clock.now);
  }
});
