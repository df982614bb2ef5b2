// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import FakeTimers from "@sinonjs/fake-timers";
import { connect } from "../../lib/client/client.ts";

const SERVER_NOW_MS = Date.parse("2026-03-18T21:47:12Z");
const formatIso = (epochMs) => new Date(epochMs).toISOString();

function createSnapshot(focus, nowMs = SERVER_NOW_MS) {
  const presence = { version: 1, liveness: formatIso(SERVER_NOW_MS), current_focus: focus };
  return {
    type: "snapshot",
    now: formatIso(nowMs),
    status: "active",
    away_at: formatIso(SERVER_NOW_MS + 300_000),
    presence,
  };
}

/** Connects on fake time, with mock sockets and requests that the test responds to. */
function startMockClient({ url = "http://timmy.example/", listener = () => {}, ...options } = {}) {
  const clock = FakeTimers.install({ toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
  const originalGlobals = { WebSocket, fetch, document: undefined };
  const [sockets, requests, views] = [[], [], []];
  const controller = new AbortController();
  Object.assign(globalThis, {
    document: new EventTarget(),
    WebSocket: function (url) {
      Object.assign(this, { url, atMs: clock.now, close: () => this.isClosed = true });
      this.receive = (message) => this.onmessage?.({ data: JSON.stringify(message) });
      sockets.push(this);
    },
    fetch: (url, { signal }) =>
      new Promise((resolve, reject) => {
        const respond = (body, status = 200, headers = {}) =>
          resolve({
            status,
            headers: new Headers(headers),
            text: () => Promise.resolve(JSON.stringify(body)),
          });
        requests.push({ url, respond, reject, signal, atMs: clock.now });
      }),
  });
  connect(url, (view) => (views.push(view), listener(view)), { signal: controller.signal, ...options });
  return {
    clock,
    sockets,
    requests,
    views,
    stop: () => controller.abort(),
    getState: () => `${views.at(-1).connection} ${views.at(-1).snapshot?.status}`,
    [Symbol.dispose]() {
      controller.abort();
      clock.uninstall();
      Object.assign(globalThis, originalGlobals);
    },
  };
}

Deno.test("connect retries indefinitely, with jitter and a backoff of at most 5 s", async () => {
  using client = startMockClient();
  const delaysMs = [];
  for (let index = 0; index < 100; index++) {
    const failed = client.sockets.at(-1);
    failed.onclose();
    while (client.sockets.at(-1) === failed) await client.clock.nextAsync();
    delaysMs.push(client.sockets.at(-1).atMs - failed.atMs);
  }
  assert.ok(delaysMs[0] <= 500 && Math.max(...delaysMs) <= 5000 && Math.min(...delaysMs.slice(5)) >= 2500);
  assert.ok(new Set(delaysMs).size > 50);
});

Deno.test("connect retries immediately when the tab becomes visible or the network returns", () => {
  using client = startMockClient();
  client.sockets[0].onclose();
  document.dispatchEvent(new Event("visibilitychange"));
  client.sockets[1].onclose();
  dispatchEvent(new Event("online"));
  assert.equal(client.sockets.length, 3);
});

Deno.test("connect closes a socket after 35 s without a message, and does not call the listener for a heartbeat", async () => {
  using client = startMockClient();
  client.sockets[0].receive(createSnapshot("a"));
  await client.clock.tickAsync(30_000);
  client.sockets[0].receive({ type: "heartbeat", now: formatIso(SERVER_NOW_MS + 30_000) });
  await client.clock.tickAsync(34_000);
  assert.equal(client.views.length, 1);
  assert.equal(client.getState(), "live active");
  await client.clock.tickAsync(1500);
  assert.equal(client.getState(), "lost unknown");
  assert.equal(client.sockets[0].isClosed, true);
  assert.equal(client.sockets.length, 2);
});

Deno.test("connect abandons a stalled handshake, and polls every 2 s in the meantime", async () => {
  using client = startMockClient();
  await client.clock.tickAsync(1000);
  for (let index = 0; index < 5; index++) {
    client.requests[index].respond(createSnapshot("a", SERVER_NOW_MS + index * 2000));
    await client.clock.tickAsync(2000);
  }
  assert.deepEqual(client.requests.map(({ atMs }) => atMs), [1000, 3000, 5000, 7000, 9000, 11_000]);
  assert.equal(client.views.length, 1);
  assert.equal(client.getState(), "polling active");
  assert.equal(client.sockets[0].isClosed, true);
  assert.equal(client.sockets.length, 2);
});

Deno.test("connect never overwrites a newer snapshot with a late poll response", async () => {
  using client = startMockClient();
  await client.clock.tickAsync(1000);
  client.sockets[0].receive(createSnapshot("newer"));
  client.requests[0].respond(createSnapshot("older"));
  await client.clock.tickAsync(5000);
  assert.deepEqual(client.views.map(({ snapshot }) => snapshot.presence.current_focus), ["newer"]);
  assert.equal(client.requests.length, 1);
});

Deno.test("connect reports lost for a response that is not a snapshot", async () => {
  using client = startMockClient();
  client.sockets[0].onclose();
  client.requests[0].respond("<html>");
  await client.clock.tickAsync(0);
  assert.deepEqual(client.views, [{ snapshot: null, connection: "lost" }]);
});

Deno.test("connect reports unknown throughout an outage, and keeps the last presence", async () => {
  using client = startMockClient();
  client.sockets[0].receive(createSnapshot("a"));
  client.sockets[0].onclose();
  await client.clock.tickAsync(600_000);
  assert.equal(client.views.length, 2);
  assert.equal(client.getState(), "lost unknown");
  assert.equal(client.views[1].snapshot.presence.current_focus, "a");
});

Deno.test("connect waits 3 s after away_at for the away snapshot, and then reports lost", async () => {
  for (const [status, expected] of [["away", "live away"], [undefined, "lost unknown"]]) {
    using client = startMockClient();
    client.sockets[0].receive(createSnapshot("a", SERVER_NOW_MS + 290_000));
    await client.clock.tickAsync(12_999);
    assert.equal(client.getState(), "live active");
    if (status) client.sockets[0].receive({ ...createSnapshot("a", SERVER_NOW_MS + 302_999), status });
    await client.clock.tickAsync(1);
    assert.equal(client.getState(), expected);
  }
});

Deno.test("connect reports lost within a second after a system suspend", async () => {
  using client = startMockClient();
  client.sockets[0].receive(createSnapshot("a"));
  client.clock.setSystemTime(client.clock.now + 3_600_000);
  await client.clock.tickAsync(1000);
  assert.equal(client.getState(), "lost unknown");
});

Deno.test("connect times out even if either clock is set back", async () => {
  using client = startMockClient();
  client.sockets[0].receive(createSnapshot("a", SERVER_NOW_MS - 3_600_000));
  client.clock.setSystemTime(client.clock.now - 3_600_000);
  await client.clock.tickAsync(35_000);
  assert.equal(client.getState(), "lost unknown");
});

Deno.test("connect checks the connection on an offline event, and stays live if the service responds", async () => {
  for (const [isReachable, expected] of [[true, "live active"], [false, "lost unknown"]]) {
    using client = startMockClient();
    client.sockets[0].receive(createSnapshot("a"));
    dispatchEvent(new Event("offline"));
    if (isReachable) client.sockets[1].receive(createSnapshot("a"));
    await client.clock.tickAsync(2000);
    assert.equal(client.getState(), expected);
    assert.equal(client.views.length, isReachable ? 1 : 2);
  }
});

Deno.test("connect discards the snapshot when it is denied", async () => {
  using client = startMockClient();
  client.sockets[0].receive(createSnapshot("a"));
  client.sockets[0].onclose();
  client.requests[0].respond("The token is wrong", 401, { "WWW-Authenticate": "Bearer" });
  await client.clock.tickAsync(0);
  assert.deepEqual(client.views.at(-1), { snapshot: null, connection: "denied" });
});

Deno.test("connect reports lost, not denied, for a proxy's 401 or 403", async () => {
  for (
    const [status, challenge] of [[403, "Bearer"], [401, ""], [401, 'Basic realm="x"'], [
      401,
      'Bearer realm="x"',
    ]]
  ) {
    using client = startMockClient();
    client.sockets[0].onclose();
    client.requests[0].respond("No", status, { "WWW-Authenticate": challenge });
    await client.clock.tickAsync(0);
    assert.equal(client.views.at(-1).connection, "lost");
  }
});

Deno.test("connect keeps the sub-path, the scheme and the token of its URL", () => {
  using client = startMockClient({ url: "https://tower.example/presence?token=a%26b#top" });
  client.sockets[0].onclose();
  assert.equal(client.sockets[0].url, "wss://tower.example/presence/ws?token=a%26b");
  assert.equal(client.requests[0].url, "https://tower.example/presence/snapshot.json?token=a%26b");
});

Deno.test("connect stops its timers, its socket and its request when the signal aborts", async () => {
  using client = startMockClient();
  await client.clock.tickAsync(1000);
  client.stop();
  client.requests[0].respond(createSnapshot("a"));
  dispatchEvent(new Event("online"));
  await client.clock.tickAsync(0);
  assert.equal(client.clock.countTimers(), 0);
  assert.deepEqual(client.views, []);
  assert.equal(client.sockets.length, 1);
  assert.ok(client.sockets[0].isClosed && client.requests[0].signal.aborted);
});

Deno.test("connect continues after the listener throws", () => {
  using client = startMockClient({ listener: () => assert.fail("from the listener") });
  const [logged, { error }] = [[], console];
  console.error = ({ message }) => logged.push(message);
  for (const focus of "ab") client.sockets[0].receive(createSnapshot(focus));
  console.error = error;
  assert.deepEqual(logged, ["from the listener", "from the listener"]);
});
