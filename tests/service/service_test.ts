// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { once } from "node:events";
import { installFakeTime } from "../support/fake_time.ts";
import { createPresence } from "../support/files.ts";
import { startServiceInProcess } from "../support/in_process.ts";
import { formatRequest, openTcpSocket } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

const FAKE_INTERVALS = { toFake: ["setInterval", "clearInterval"] };

Deno.test("startService closes its sockets and port, and clears its intervals, when it stops", async () => {
  using clock = installFakeTime(FAKE_INTERVALS);
  await using service = await startServiceInProcess({ content: createPresence() });
  const [client, idleSocket] = [await service.openFeed(), await openTcpSocket(service.port)];
  assert.ok(clock.countTimers() > 0);
  await service.stop();
  assert.equal(await waitUntil(() => client.closeCode), 1001);
  assert.equal(clock.countTimers(), 0);
  await waitUntil(() => idleSocket.destroyed);
  await assert.rejects(openTcpSocket(service.port), { code: "ECONNREFUSED" });
});

Deno.test("startService leaves no interval running if it cannot listen", async () => {
  await using first = await startServiceInProcess();
  using clock = installFakeTime(FAKE_INTERVALS);
  await assert.rejects(startServiceInProcess({ port: first.port }), { code: "EADDRINUSE" });
  assert.equal(clock.countTimers(), 0);
});

Deno.test("startService sends no snapshot for a rewrite with equal content", async () => {
  using clock = installFakeTime(FAKE_INTERVALS);
  const content = createPresence("same");
  await using service = await startServiceInProcess({ content });
  const client = await service.openFeed();
  for (const nextContent of [content, JSON.stringify(content, null, 2), createPresence("new")]) {
    service.writeFile(nextContent);
    await clock.tickAsync(250);
  }
  await client.waitForFocus("new");
  assert.equal(client.snapshots.length, 2);
});

Deno.test("startService sends a write on its file system event, without polling", async () => {
  using _clock = installFakeTime(FAKE_INTERVALS);
  await using service = await startServiceInProcess({ content: createPresence() });
  const client = await service.openFeed();
  for (let index = 0; index < 20; index++) {
    if (index % 2) service.writeFile(createPresence(`step ${index}`));
    else Deno.writeTextFileSync(service.file, JSON.stringify(createPresence(`step ${index}`)));
    await client.waitForFocus(`step ${index}`);
  }
});

Deno.test("Feed sends a heartbeat every 15 s, and terminates a client that missed the previous ping", async () => {
  using clock = installFakeTime(FAKE_INTERVALS);
  await using service = await startServiceInProcess({ content: createPresence() });
  const client = await service.openFeed();
  const unresponsiveClient = await service.openFeed("", { autoPong: false });
  for (let count = 1; count <= 3; count++) {
    await clock.tickAsync(14_999);
    // A ping round trip proves that each side has read everything that the other sent before it.
    await once((client.socket.ping(), client.socket), "pong");
    assert.equal(client.heartbeats.length, count - 1);
    const pinged = once(client.socket, "ping");
    await clock.tickAsync(1);
    await pinged;
  }
  await waitUntil(() => unresponsiveClient.closeCode);
  assert.equal(unresponsiveClient.heartbeats.length, 1);
  assert.equal(client.heartbeats.length, 3);
  assert.equal(client.closeCode, undefined);
  assert.deepEqual(Object.keys(client.heartbeats[0]), ["type", "now"]);
});

Deno.test("serveHttp closes a connection 10 s after its last request, unless it is a WebSocket", async () => {
  using clock = installFakeTime({ toFake: ["setTimeout", "clearTimeout"] });
  await using service = await startServiceInProcess({ content: createPresence() });
  const [client, socket] = [await service.openFeed(), await openTcpSocket(service.port)];
  const closed = once(socket, "close").then(() => "closed");
  for (let index = 0; index < 4; index++) {
    socket.write(formatRequest("/health"));
    assert.match(String(await Promise.race([once(socket, "data"), closed])), /^HTTP\/1.1 200/);
    clock.tick(9999);
  }
  clock.tick(1);
  await closed;
  client.socket.ping();
  await Promise.race([once(client.socket, "pong"), once(client.socket, "close")]);
  assert.equal(client.closeCode, undefined);
});
