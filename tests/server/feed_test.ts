// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { createPresence } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { countDescriptors, getMemoryMb } from "../support/process.ts";
import {
  formatRequest,
  openTcpSocket,
  sendRawRequest,
  startServiceProcess,
  UPGRADE_HEADERS,
} from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

withPrerequisites("linux")(
  "Feed does not wait for stalled clients, which resume at the newest snapshot",
  async () => {
    await using service = await startServiceProcess({ content: createPresence() });
    const readingClient = await service.openFeed();
    const stalled = await Promise.all(Array.from({ length: 50 }, () => service.openFeed()));
    for (const { socket } of stalled) socket.pause();
    for (let index = 1; index <= 150; index++) {
      service.writeFile(createPresence(`step ${index}`, { padding: "x".repeat(200_000) }));
      await readingClient.waitForFocus(`step ${index}`);
    }
    assert.ok(getMemoryMb(service.pid, "VmHWM") < 200);
    stalled[0].socket.resume();
    await stalled[0].waitForFocus("step 150");
    // The snapshots that were already in the socket buffers arrive, followed by the newest only.
    const steps = stalled[0].snapshots.map(({ presence }) => Number(presence.current_focus.slice(5)));
    assert.ok(steps.length < 60, steps.join());
    assert.ok(steps.at(-2) < 100, steps.join());
    assert.equal((await service.stop("SIGTERM")).code, 0);
  },
);

const repeatFrame = (frame, count) => Buffer.alloc(frame.length * count, Buffer.from(frame));
const MASK = [0, 0, 0, 0];

const PROTOCOL_VIOLATIONS = {
  "a message of 1,025 bytes": Buffer.concat([
    Buffer.from([0x81, 0xfe, 4, 1, ...MASK]),
    Buffer.alloc(1025),
  ]),
  "a 32 MiB message": Buffer.concat([
    Buffer.from([0x82, 0xff, 0, 0, 0, 0, 2, 0, 0, 0, ...MASK]),
    Buffer.alloc(2 ** 25),
  ]),
  "a flood of messages": repeatFrame([0x81, 0x81, ...MASK, 0x61], 1e6),
  "a flood of pings": repeatFrame([0x89, 0x80, ...MASK], 1e6),
  "a flood of pongs": repeatFrame([0x8a, 0x80, ...MASK], 1e6),
  "a flood of empty fragments": Buffer.concat([
    Buffer.from([0x01, 0x80, ...MASK]),
    repeatFrame([0, 0x80, ...MASK], 1e6),
  ]),
  "an unmasked frame": Buffer.from([0x81, 0]),
  "an unknown opcode": Buffer.from([0x83, 0x80, ...MASK]),
  "text that is not UTF-8": Buffer.from([0x81, 0x81, ...MASK, 0xff]),
};

for (const [name, frames] of Object.entries(PROTOCOL_VIOLATIONS)) {
  withPrerequisites("linux")(`Feed closes only the connection that sends ${name}`, async () => {
    await using service = await startServiceProcess({ content: createPresence() });
    const otherClient = await service.openFeed();
    const initialDescriptorCount = countDescriptors(service.pid);
    const socket = await openTcpSocket(service.port, formatRequest(`/ws${service.query}`, UPGRADE_HEADERS));
    await waitUntil(() => socket.received.includes("snapshot"));
    socket.write(frames);
    service.writeFile(createPresence("meanwhile"));
    await otherClient.waitForFocus("meanwhile");
    await waitUntil(() => countDescriptors(service.pid) <= initialDescriptorCount, "the socket to be closed");
    socket.destroy();
    assert.ok(getMemoryMb(service.pid, "VmHWM") < 150);
    assert.equal(otherClient.closeCode, undefined);
  });
}

Deno.test("Feed ignores messages of up to 1 KiB, and closes with 1009 on a larger one", async () => {
  await using service = await startServiceProcess({ content: createPresence() });
  const client = await service.openFeed();
  for (let index = 0; index < 100; index++) client.socket.send("x".repeat(1024));
  client.socket.send("x".repeat(1025));
  assert.equal(await waitUntil(() => client.closeCode), 1009);
  assert.equal(client.snapshots.length, 1);
});

Deno.test("Feed closes with 1008 on a flood, and with 1002 on a malformed frame", async () => {
  await using service = await startServiceProcess({ content: createPresence() });
  const violations = [
    [1008, 1001, (socket) => socket.send("x")],
    [1008, 17, (socket) => socket.send("x", { fin: false })],
    [1002, 1, (socket) => socket.send("x", { mask: false })],
  ];
  for (const [expectedCode, frameCount, sendFrame] of violations) {
    const client = await service.openFeed();
    for (let index = 0; index < frameCount; index++) sendFrame(client.socket);
    assert.equal(await waitUntil(() => client.closeCode), expectedCode);
  }
});

Deno.test("the server responds 503 at --max-viewers, and keeps its connected clients", async () => {
  await using service = await startServiceProcess({
    content: createPresence(),
    args: ["--max-viewers", "2"],
  });
  const [remainingClient, closingClient] = [await service.openFeed(), await service.openFeed()];
  const { status, text } = await sendRawRequest(service.port, `/ws${service.query}`);
  assert.equal(status, 503);
  assert.match(text, /--max-viewers/);
  service.writeFile(createPresence("still live"));
  await remainingClient.waitForFocus("still live");
  closingClient.socket.close();
  await waitUntil(async () => (await sendRawRequest(service.port, `/ws${service.query}`)).status === 101);
});
