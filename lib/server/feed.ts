// The WebSocket feed. Each snapshot is encoded and framed once, and the same buffer goes to every client.
import { Buffer } from "node:buffer";
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { setImmediate } from "node:timers/promises";
// @ts-types="@types/ws"
import * as ws from "ws";
import { formatTimestamp } from "../presence/timestamp.ts";
import type { Heartbeat, Snapshot } from "../presence/types.ts";
import { startInterval, waitForAbort } from "../util/timers.ts";
import { createTextResponse, declineUpgrade } from "./response.ts";

const HEARTBEAT_MS = 15_000;
const MAX_FRAMES_PER_HEARTBEAT = 1000;
/** A fan-out yields to the event loop this often, so that requests and handshakes are served during it. */
const TIME_SLICE_MS = 15;
const OPCODES = { text: 0x1, ping: 0x9 };
const encoder = new TextEncoder();

/** ws exports `Sender`, but its type declarations omit it. */
const { Sender } = ws as unknown as { Sender: { frame(data: Uint8Array, options: object): Uint8Array[] } };

/** A snapshot as UTF-8 JSON. It is serialized once, and a later `now` is spliced into the bytes. */
export class EncodedSnapshot {
  #json: string;
  /** The range of the value of `now`. Only ASCII precedes it, so string indexes equal byte offsets. */
  #nowRange: { start: number; end: number };
  #bytes?: Uint8Array;
  #restamped?: { nowMs: number; bytes: Uint8Array };
  #presenceBytes?: Uint8Array;

  constructor(readonly snapshot: Snapshot) {
    this.#json = JSON.stringify(snapshot);
    const start = this.#json.indexOf(snapshot.now);
    this.#nowRange = { start, end: start + snapshot.now.length };
  }

  /** Compares everything but `now`. */
  hasSameContent(other: EncodedSnapshot): boolean {
    return this.#json.slice(this.#nowRange.end) === other.#json.slice(other.#nowRange.end);
  }

  /** Returns the JSON with the snapshot's original `now`. */
  getBytes(): Uint8Array {
    return this.#bytes ??= encoder.encode(this.#json);
  }

  /** Returns the JSON with `now` set to `nowMs`. Consecutive calls with equal `nowMs` return the same buffer. */
  getBytesAt(nowMs: number): Uint8Array {
    if (this.#restamped?.nowMs !== nowMs) {
      const prefix = this.getBytes().subarray(0, this.#nowRange.start);
      const suffix = this.getBytes().subarray(this.#nowRange.end);
      const bytes = Buffer.concat([prefix, encoder.encode(formatTimestamp(nowMs)), suffix]);
      this.#restamped = { nowMs, bytes };
    }
    return this.#restamped.bytes;
  }

  getPresenceBytes(): Uint8Array | null {
    const { presence } = this.snapshot;
    return presence && (this.#presenceBytes ??= encoder.encode(JSON.stringify(presence)));
  }
}

function encodeFrame(opcode: number, payload: Uint8Array): Uint8Array {
  const [header] = Sender.frame(payload, { fin: true, opcode, mask: false, rsv1: false });
  const frame = Buffer.allocUnsafe(header.length + payload.length);
  frame.set(header);
  frame.set(payload, header.length);
  return frame;
}

/** There can be 20,000 instances, so this class holds no timer or closure. */
class FeedClient extends ws.WebSocket {
  /** The revision of the last snapshot that was written to `socket`. */
  revision = -1;
  /** The underlying connection, to which encoded frames are written directly. */
  socket!: Duplex;
  #receivedFrameCount = 0;
  #isPongPending = false;

  attachSocket(socket: Duplex): void {
    this.socket = socket;
    this.on("message", this.#countFrame).on("ping", this.#countFrame).on("pong", this.#handlePong);
    this.on("error", this.pause);
  }

  /** Writes `frames`, which end in a ping, or terminates the connection if the previous ping got no pong. */
  sendHeartbeat(frames: Uint8Array): void {
    if (this.#isPongPending) return this.terminate();
    this.#isPongPending = true;
    this.#receivedFrameCount = 0;
    if (this.readyState === ws.WebSocket.OPEN) this.socket.write(frames);
  }

  #countFrame(): void {
    if (++this.#receivedFrameCount !== MAX_FRAMES_PER_HEARTBEAT + 1) return;
    this.close(1008, "too many messages");
    this.pause();
  }

  #handlePong(): void {
    this.#isPongPending = false;
    this.#countFrame();
  }
}

/** ws documents `closeTimeout`, but its type declarations omit it. */
const SERVER_OPTIONS: ws.ServerOptions<typeof FeedClient> & { closeTimeout: number } = {
  noServer: true,
  clientTracking: false,
  WebSocket: FeedClient,
  handleProtocols: () => false,
  maxPayload: 1024,
  maxFragments: 16,
  closeTimeout: 1000,
};

/** Sends each client the newest snapshot as soon as its socket is writable, so a slow client has no backlog. */
export class Feed {
  /** Resolves when `signal` has aborted and every client has closed. */
  readonly stopped: Promise<void>;
  readonly clients = new Set<FeedClient>();
  #revision = 0;
  #frame?: { json: Uint8Array; bytes: Uint8Array };
  #server = new ws.WebSocketServer(SERVER_OPTIONS).on("wsClientError", (error, socket, request) => {
    declineUpgrade(request, socket, createTextResponse(400, error.message, { "Sec-WebSocket-Version": 13 }));
  });

  constructor(public current: EncodedSnapshot, readonly getNowMs: () => number, signal: AbortSignal) {
    startInterval(HEARTBEAT_MS, () => this.clients.size > 0 && this.#sendHeartbeats(), signal);
    this.stopped = waitForAbort(signal).then(() => this.#closeClients());
  }

  /** Resolves when `snapshot` is written to every writable client. It skips one in which only `now` changed. */
  async broadcastSnapshot(snapshot: EncodedSnapshot): Promise<void> {
    if (snapshot.hasSameContent(this.current)) return;
    this.current = snapshot;
    this.#revision++;
    if (this.clients.size > 0) this.#setFrame(snapshot.getBytes());
    await this.#forEachClient((client) => this.#sendFrame(client));
  }

  acceptUpgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    this.#server.handleUpgrade(request, socket, head, (client) => this.#addClient(client, socket));
  }

  /** A separate method, so that the listeners do not retain the handshake's `request` and `head`. */
  #addClient(client: FeedClient, socket: Duplex): void {
    client.attachSocket(socket);
    client.on("close", () => this.clients.delete(client));
    socket.on("drain", () => this.#syncClient(client));
    this.clients.add(client);
    this.#syncClient(client);
  }

  #setFrame(json: Uint8Array): void {
    if (json !== this.#frame?.json) this.#frame = { json, bytes: encodeFrame(OPCODES.text, json) };
  }

  /** Sends the current snapshot outside a fan-out, when the cached frame's `now` may be stale. */
  #syncClient(client: FeedClient): void {
    if (client.revision === this.#revision) return;
    this.#setFrame(this.current.getBytesAt(this.getNowMs()));
    this.#sendFrame(client);
  }

  #sendFrame(client: FeedClient): void {
    const isWritable = client.readyState === ws.WebSocket.OPEN && !client.socket.writableNeedDrain;
    if (client.revision === this.#revision || !isWritable) return;
    client.revision = this.#revision;
    client.socket.write(this.#frame!.bytes);
  }

  #sendHeartbeats(): Promise<void> {
    const heartbeat: Heartbeat = { type: "heartbeat", now: formatTimestamp(this.getNowMs()) };
    const message = encodeFrame(OPCODES.text, Buffer.from(JSON.stringify(heartbeat)));
    const frames = Buffer.concat([message, encodeFrame(OPCODES.ping, Buffer.alloc(0))]);
    return this.#forEachClient((client) => client.sendHeartbeat(frames));
  }

  async #forEachClient(action: (client: FeedClient) => void): Promise<void> {
    let sliceEndMs = performance.now() + TIME_SLICE_MS;
    for (const client of this.clients) {
      action(client);
      if (performance.now() <= sliceEndMs) continue;
      await setImmediate();
      sliceEndMs = performance.now() + TIME_SLICE_MS;
    }
  }

  async #closeClients(): Promise<void> {
    this.#server.close();
    await Promise.all([...this.clients].map((client) => {
      this.#syncClient(client);
      return new Promise((resolve) => client.once("close", resolve).close(1001, "the service is stopping"));
    }));
  }
}
