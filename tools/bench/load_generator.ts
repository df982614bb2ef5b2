// The client process of the benchmark; `runWorkload` in harness.ts starts it. It uses Bun's raw TCP sockets and does
// not parse WebSocket frames, so that it needs less CPU than the server under test.
import { Buffer } from "node:buffer";
import { execFile } from "node:child_process";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import process from "node:process";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { measureCpuPercent, measureDurationMs, runAtRate } from "./measure.ts";

/** The server under test. `port` is on 127.0.0.1, and `file` is the presence file that it watches. */
export interface Target {
  pid: number;
  port: number;
  token: string | null;
  file: string;
}

export interface FanOutOptions {
  clientCount: number;
  /** How many of the clients send no token. */
  guestCount?: number;
  warmUpCount: number;
  writeCount: number;
  /** The pause before each write. It must exceed the 50 ms within which chokidar drops a second change. */
  intervalMs: number;
}

export type Workloads = typeof WORKLOADS;

/** A byte sequence that every client is expected to receive. */
interface Delivery {
  marker: Buffer;
  pendingClientCount: number;
  complete(): void;
}

interface BunSocket<State> {
  data?: State;
  write(data: string | Buffer): number;
}

interface SocketHandler<State> {
  open(socket: BunSocket<State>): void;
  data(socket: BunSocket<State>, chunk: Buffer): void;
}

// Declared here because the globals of @types/bun conflict with Deno's, and Deno type-checks this file.
declare const Bun: {
  connect<State>(options: { hostname: string; port: number; socket: SocketHandler<State> }): Promise<unknown>;
};

const request: { target: Target; name: keyof Workloads; args: unknown[] } = JSON.parse(process.argv[2]);
const { pid, port, token, file } = request.target;
const initialText = readFileSync(file, "utf8");
const initialDocument = JSON.parse(initialText);

const AUTHORIZATION_HEADER = token ? `Authorization: Bearer ${token}\r\n` : "";
const HANDSHAKE = "GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
  "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
const PING_FIRST_BYTE = 0x89;
const PONG_FRAME = Buffer.from([0x8a, 0x80, 0, 0, 0, 0]);

let currentDelivery: Delivery;

/** Returns Unix time with sub-millisecond precision, which is comparable between processes. */
function getPreciseTimeMs(): number {
  return performance.timeOrigin + performance.now();
}

/** Replaces the presence file with `text`, and returns the time of the rename. */
function replaceFile(text: string): number {
  writeFileSync(`${file}.tmp`, text);
  const renamedAtMs = getPreciseTimeMs();
  renameSync(`${file}.tmp`, file);
  return renamedAtMs;
}

/** Writes `marker` to the focus twice, since a TCP read boundary may split one copy. Returns the time of the rename. */
function writeMarker(marker: string): number {
  const document = { ...initialDocument, liveness: new Date(), current_focus: marker.repeat(2) };
  return replaceFile(JSON.stringify(document));
}

/** Resolves with the time at which the last of `clientCount` clients receives `marker`, or null after `timeoutMs`. */
function waitForDelivery(marker: string, clientCount: number, timeoutMs = 3000): Promise<number | null> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timeoutMs, null);
    currentDelivery = {
      marker: Buffer.from(marker),
      pendingClientCount: clientCount,
      complete() {
        resolve(getPreciseTimeMs());
        clearTimeout(timer);
      },
    };
  });
}

/** Connects all clients concurrently. Returns the milliseconds until the last one has received its first snapshot. */
async function connectClients(clientCount: number, guestCount = 0): Promise<number> {
  const CONNECT_TIMEOUT_MS = 60_000;
  let openedCount = 0;
  // The state of a socket is the last delivery that it received.
  const handler: SocketHandler<Delivery> = {
    open: (socket) =>
      socket.write(`${HANDSHAKE}${openedCount++ < guestCount ? "" : AUTHORIZATION_HEADER}\r\n`),
    data(socket, chunk) {
      if (chunk[chunk.length - 2] === PING_FIRST_BYTE && chunk[chunk.length - 1] === 0) {
        socket.write(PONG_FRAME);
      }
      if (socket.data === currentDelivery || !chunk.includes(currentDelivery.marker)) return;
      socket.data = currentDelivery;
      if (--currentDelivery.pendingClientCount === 0) currentDelivery.complete();
    },
  };
  const startMs = getPreciseTimeMs();
  const delivery = waitForDelivery('"problems":[]', clientCount, CONNECT_TIMEOUT_MS);
  await Promise.all(
    Array.from({ length: clientCount }, () => Bun.connect({ hostname: "127.0.0.1", port, socket: handler })),
  );
  const deliveredAtMs = await delivery;
  if (deliveredAtMs !== null) return deliveredAtMs - startMs;
  throw new Error(
    `${currentDelivery.pendingClientCount} clients got no snapshot in ${CONNECT_TIMEOUT_MS} ms`,
  );
}

/** Runs a writer workload in a child process, so that this process's socket reads do not delay it. */
async function runWriter(name: "writeBurst" | "rewriteFocus"): Promise<number> {
  const args = [import.meta.filename!, JSON.stringify({ target: request.target, name, args: [] })];
  return JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
}

const WORKLOADS = {
  /** Measures the latency of each write, from the rename until the last client has received it. */
  async measureFanOut({ clientCount, guestCount, warmUpCount, writeCount, intervalMs }: FanOutOptions) {
    const connectMs = await connectClients(clientCount, guestCount);
    const latenciesMs: number[] = [];
    for (let index = -warmUpCount; index < writeCount; index++) {
      await delay(intervalMs);
      const delivery = waitForDelivery(`<${index}>`, clientCount);
      const renamedAtMs = writeMarker(`<${index}>`);
      const deliveredAtMs = await delivery;
      if (deliveredAtMs !== null && index >= 0) latenciesMs.push(deliveredAtMs - renamedAtMs);
    }
    const memoryMb = Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;
    return { latenciesMs, connectMs, lostCount: writeCount - latenciesMs.length, memoryMb };
  },

  /** Measures the server's CPU usage during `writeBurst`. `lastWriteMs` is null if the last write never arrives. */
  async measureWriteBurst(clientCount: number) {
    await connectClients(clientCount);
    await delay(300);
    const delivery = waitForDelivery("<final>", clientCount, 6000);
    let renamedAtMs = 0;
    const cpuPercent = await measureCpuPercent(pid, async () => renamedAtMs = await runWriter("writeBurst"));
    const deliveredAtMs = await delivery;
    return { cpuPercent, lastWriteMs: deliveredAtMs === null ? null : deliveredAtMs - renamedAtMs };
  },

  /** Writes 1,000 times a second for 0.7 s. Returns the time of the last rename. */
  writeBurst(): number {
    runAtRate(1000, 700, (index) => writeMarker(`<${index}>`));
    return writeMarker("<final>");
  },

  /** Returns the maximum response time of `/health` during `rewriteFocus`, in milliseconds. */
  async measureHealthLatency(): Promise<number> {
    let isWriting = true;
    runWriter("rewriteFocus").then(() => isWriting = false);
    const fetchHealth = async (): Promise<string> =>
      (await fetch(`http://127.0.0.1:${port}/health`, { keepalive: false })).text();
    let maxLatencyMs = 0;
    while (isWriting) {
      maxLatencyMs = Math.max(maxLatencyMs, await measureDurationMs(fetchHealth));
      await delay(10);
    }
    return maxLatencyMs;
  },

  /** Changes the focus every 5 ms for 3 s, preserving all other bytes of the file. */
  rewriteFocus(): null {
    runAtRate(200, 3000, (index) => replaceFile(initialText.replace('"current_focus":"', `$&${index}`)));
    return null;
  },
};

console.log(JSON.stringify(await Reflect.apply(WORKLOADS[request.name], undefined, request.args)));
process.exit(0);
