// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { startServiceInProcess } from "../support/in_process.ts";
import { sendRawRequest } from "../support/service.ts";

const policy = { kind: "token", token: "right", hint: "" };

Deno.test("GET /ws without an upgrade gets 400 and no Upgrade header", async () => {
  await using service = await startServiceInProcess();
  const response = await fetch(`${service.url}ws`);
  assert.equal(response.status, 400);
  assert.equal(response.headers.get("Upgrade"), null);
  assert.match(await response.text(), /requires a WebSocket/);
});

const REJECTED_UPGRADES = {
  "no token": { status: 401, path: "/ws" },
  "an unknown route": { status: 404, path: "/other/ws" },
  "POST": { status: 405, method: "POST" },
  "HEAD": { status: 400, method: "HEAD" },
  "the client limit": { status: 503, maxClients: 0 },
  "an invalid key": {
    status: 400,
    headers: { "Sec-WebSocket-Key": "?" },
    pattern: /invalid Sec-WebSocket-Key/,
  },
  "an unknown version": {
    status: 400,
    headers: { "Sec-WebSocket-Version": "99" },
    pattern: /^Sec-WebSocket-Version: 13/m,
  },
  "another protocol": { status: 400, headers: { Upgrade: "h2c" }, pattern: /Invalid Upgrade header/ },
};

for (const [name, testCase] of Object.entries(REJECTED_UPGRADES)) {
  Deno.test(`an upgrade that is rejected for ${name} gets Date, CORS and no Keep-Alive`, async () => {
    const { path = "/ws?token=right", maxClients = 1, headers, method, pattern } = testCase;
    await using service = await startServiceInProcess({ policy, maxClients });
    const { status, text } = await sendRawRequest(service.port, path, headers, { method });
    assert.equal(status, testCase.status);
    assert.ok(Math.abs(Date.parse(/^Date: (.* GMT)/m.exec(text)?.[1]) - Date.now()) < 60_000, text);
    assert.match(text, /^Access-Control-Allow-Origin: \*/m);
    assert.match(text, /^Connection: close/m);
    assert.doesNotMatch(text, /^Keep-Alive/im);
    if (pattern) assert.match(text, pattern);
  });
}

Deno.test("the handshake selects none of the subprotocols that a client offers", async () => {
  await using service = await startServiceInProcess();
  const { status, text } = await sendRawRequest(service.port, "/ws", {
    "Sec-WebSocket-Protocol": "mqtt, chat",
  });
  assert.equal(status, 101);
  assert.doesNotMatch(text, /Sec-WebSocket-Protocol/i);
});
