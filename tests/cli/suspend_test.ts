// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createPresence } from "../support/files.ts";
import { formatRequest, openTcpSocket, startServiceProcess } from "../support/service.ts";
import { delay, waitUntil } from "../support/wait.ts";

/** Suspends `service` for 1.5 s, and returns the snapshot for a request that was pending when it resumed. */
async function fetchAfterSuspend(service, onSuspended = () => {}) {
  const socket = await openTcpSocket(service.port);
  service.signal("SIGSTOP");
  await delay(1500);
  onSuspended();
  socket.write(formatRequest(`/snapshot.json${service.query}`, { Connection: "close" }));
  await delay(20);
  service.signal("SIGCONT");
  await waitUntil(() => socket.destroyed);
  return JSON.parse(socket.received.split("\r\n\r\n")[1]);
}

Deno.test("serve responds with the current status after a suspend longer than the stale timeout", async () => {
  await using service = await startServiceProcess({ args: ["--away-after", "1"] });
  const client = await service.openFeed();
  service.writeFile(createPresence("before"));
  await client.waitForFocus("before");

  const afterWrite = await fetchAfterSuspend(service, () => service.writeFile(createPresence("during")));
  assert.equal(afterWrite.status, "active");
  assert.equal(afterWrite.presence.current_focus, "during");
  assert.deepEqual(client.snapshots.slice(1).filter(({ status }) => status === "away"), []);

  assert.equal((await fetchAfterSuspend(service)).status, "away");

  const afterReturn = await fetchAfterSuspend(service, () => service.writeFile(createPresence("back")));
  assert.equal(afterReturn.status, "active");
  assert.equal(afterReturn.presence.current_focus, "back");
});
