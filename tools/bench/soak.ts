// `deno task soak` sends 100,000 writes and 100,000 connections to the bundle, within 10 minutes. It requires Linux.
import assert from "node:assert/strict";
import { once } from "node:events";
import type { Socket } from "node:net";
import { createPresence, example, writeAtomically } from "../../tests/support/files.ts";
import { countDescriptors, getMemoryMb } from "../../tests/support/process.ts";
import { formatRequest, openFeed, openTcpSocket, UPGRADE_HEADERS } from "../../tests/support/service.ts";
import { delay, waitUntil } from "../../tests/support/wait.ts";
import { startServer } from "./harness.ts";
import { getMedian, printHeader, printRow } from "./measure.ts";

const ROUND_COUNT = 1000;
const WRITES_PER_ROUND = 100;
const ROUNDS_PER_ROW = 100;
const PERSISTENT_CLIENT_COUNT = 20;
const TIMEOUT_MS = 10 * 60_000;
const MAX_GROWTH_MB = 10;

const UPGRADE_REQUEST = formatRequest("/ws", UPGRADE_HEADERS);
const CLOSE_FRAME = Uint8Array.of(0x88, 0x80, 0, 0, 0, 0);
const MALFORMED_FRAME = Uint8Array.of(0xff, 0xff, 0xff);

type ConnectionCase = [request: string, expectedStatus: number, disconnect: (socket: Socket) => void];

const CONNECTION_CASES: ConnectionCase[] = [
  [UPGRADE_REQUEST, 101, (socket) => socket.write(CLOSE_FRAME)],
  [UPGRADE_REQUEST, 101, (socket) => socket.end()],
  [UPGRADE_REQUEST, 101, (socket) => socket.resetAndDestroy()],
  [UPGRADE_REQUEST, 101, (socket) => socket.write(MALFORMED_FRAME)],
  [formatRequest("/ws?token=invalid", UPGRADE_HEADERS), 401, (socket) => socket.end()],
  [formatRequest("/snapshot.json"), 200, (socket) => socket.end()],
];

async function runConnection(
  port: number,
  [request, expectedStatus, disconnect]: ConnectionCase,
): Promise<void> {
  const socket = await openTcpSocket(port, request);
  const closed = new Promise((resolve) => socket.on("close", resolve));
  assert.match(String(await once(socket, "data")), new RegExp(`^HTTP/1.1 ${expectedStatus}`));
  disconnect(socket);
  await closed;
}

await using server = await startServer({ content: createPresence(), args: ["--share", "focus"] });
// Killing the server fails the next assertion.
const timeout = setTimeout(() => Deno.kill(server.pid, "SIGKILL"), TIMEOUT_MS);
const feedUrl = `ws://127.0.0.1:${server.port}/ws?token=${server.token}`;
const clients = await Promise.all(Array.from({ length: PERSISTENT_CLIENT_COUNT }, () => openFeed(feedUrl)));
const initialDescriptorCount = countDescriptors(server.pid);
const memorySamplesMb: number[] = [];

printHeader("writes and connections", "seconds", "memory (MB)", "descriptors");
for (let round = 1; round <= ROUND_COUNT; round++) {
  const connections: Promise<void>[] = [];
  for (let index = 1; index <= WRITES_PER_ROUND; index++) {
    writeAtomically(server.file, { ...example, ...createPresence(`${round}.${index}`) });
    connections.push(runConnection(server.port, CONNECTION_CASES[index % CONNECTION_CASES.length]));
    await delay(1);
  }
  await Promise.all(connections);
  for (const client of clients) {
    await client.waitForFocus(`${round}.${WRITES_PER_ROUND}`);
    assert.deepEqual(client.snapshots.splice(0).flatMap(({ problems }) => problems), []);
  }
  await waitUntil(() => countDescriptors(server.pid) <= initialDescriptorCount);
  memorySamplesMb.push(getMemoryMb(server.pid));
  if (round % ROUNDS_PER_ROW !== 0) continue;
  const memoryMb = getMedian(memorySamplesMb.slice(-ROUNDS_PER_ROW));
  printRow(round * WRITES_PER_ROUND, performance.now() / 1000, memoryMb, countDescriptors(server.pid));
}
clearTimeout(timeout);

const secondQuarterMb = getMedian(memorySamplesMb.slice(ROUND_COUNT / 4, ROUND_COUNT / 2));
const growthMb = getMedian(memorySamplesMb.slice(-ROUND_COUNT / 4)) - secondQuarterMb;
console.log(`\nmemory grew ${growthMb.toFixed(1)} MB from the second quarter to the last`);
assert.ok(growthMb < MAX_GROWTH_MB, `memory grew ${growthMb} MB; the maximum is ${MAX_GROWTH_MB} MB`);
console.log(`all ${PERSISTENT_CLIENT_COUNT} persistent clients received the last write of every round`);
