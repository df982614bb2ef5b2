// An HTTP server that survives slow clients, pipelining and the exhaustion of file descriptors.
import { once } from "node:events";
import * as http from "node:http";
import { type AddressInfo, createServer } from "node:net";
import type { Duplex } from "node:stream";
import { getErrorCode } from "../util/os_error.ts";
import { runOnAbort, withTimeout } from "../util/timers.ts";
import type { Feed } from "./feed.ts";
import { declineUpgrade, type HttpResponse } from "./response.ts";

const IDLE_TIMEOUT_MS = 10_000;
const MAX_PIPELINED_REQUESTS = 32;
/** Large enough for all clients to reconnect at once. The kernel may lower it. */
const BACKLOG = 16_384;
const PROBE_INTERVAL_MS = 1500;
/** Without new connections, only a system-wide lack of descriptors can stop the listener. */
const IDLE_PROBE_INTERVAL_MS = 30_000;
const PROBE_TIMEOUT_MS = 1000;
const PROBE_REQUEST = new TextEncoder().encode("HEAD /health HTTP/1.0\r\n\r\n");
const WILDCARD_LOOPBACKS: Record<string, string[]> = { "0.0.0.0": ["127.0.0.1"], "::": ["::1", "127.0.0.1"] };

/** If the result has a `feed` and the request is an upgrade, the feed takes the socket and no response is sent. */
export type Router = (request: http.IncomingMessage) => HttpResponse & { feed?: Feed };

export interface ListenOptions {
  host: string;
  port: number;
  onOutOfDescriptors(): void;
}

/** One packet can hold 2,000 requests, whose responses would otherwise all be buffered at once. */
function serializeRequests(listener: http.RequestListener): http.RequestListener {
  const queues = new WeakMap<object, { length: number }>();
  return (request, response) => {
    if (response.socket !== null) return listener(request, response);
    const queue = queues.get(request.socket) ?? { length: 0 };
    queues.set(request.socket, queue);
    if (++queue.length > MAX_PIPELINED_REQUESTS) return request.socket.destroy();
    response.once("socket", () => {
      queue.length--;
      queueMicrotask(() => listener(request, response));
    });
  };
}

/**
 * Destroys a connection `IDLE_TIMEOUT_MS` after its last request, even if it is still sending or has stopped
 * reading. Node's own timeouts leak the socket under Deno. Returns a function that clears a socket's timeout.
 */
function enforceIdleTimeout(server: http.Server): (this: Duplex) => void {
  const timers = new Map<Duplex, NodeJS.Timeout>();
  function clearIdleTimeout(this: Duplex): void {
    clearTimeout(timers.get(this.off("close", clearIdleTimeout)));
    timers.delete(this);
  }
  server.on("connection", (socket) => {
    timers.set(socket.on("close", clearIdleTimeout), setTimeout(() => socket.destroy(), IDLE_TIMEOUT_MS));
  });
  server.on("request", ({ socket }) => timers.get(socket)?.refresh());
  return clearIdleTimeout;
}

/** Resolves with whether the listener responds to a request. Rejects if the connection cannot be opened. */
async function probeListener({ address, port }: AddressInfo): Promise<boolean> {
  using connection = await Deno.connect({ hostname: WILDCARD_LOOPBACKS[address]?.[0] ?? address, port });
  const byteCount = connection.write(PROBE_REQUEST).then(() => connection.read(new Uint8Array(1024)));
  return Boolean(await withTimeout(PROBE_TIMEOUT_MS, byteCount.catch(() => 0)));
}

/** After accept(2) has failed for lack of a descriptor, Deno never accepts again, and emits no event. */
function startAcceptWatchdog(server: http.Server, onOutOfDescriptors: () => void, signal: AbortSignal): void {
  const bound = server.address() as AddressInfo;
  let connectionCount = 0;
  let isIdle = true;
  let timer: ReturnType<typeof setTimeout> | undefined;

  function scheduleCheck(isHealthy: boolean): void {
    clearTimeout(timer);
    isIdle = isHealthy;
    if (!signal.aborted) timer = setTimeout(runCheck, isIdle ? IDLE_PROBE_INTERVAL_MS : PROBE_INTERVAL_MS);
  }

  /** Restarts the listener if it has stalled. Resolves with true only if it is known to be accepting. */
  async function checkListener(): Promise<boolean> {
    const countBefore = connectionCount;
    // Connections are accepted in order, so a response proves nothing about those that follow the probe.
    if (server.listening && await probeListener(bound)) return connectionCount === countBefore + 1;
    // A listener that accepted other connections during the probe is busy, not stalled.
    if (connectionCount !== countBefore || signal.aborted) return false;
    if (server.listening) server.close();
    onOutOfDescriptors();
    server.listen({ host: bound.address, port: bound.port, backlog: BACKLOG });
    return false;
  }

  function runCheck(): void {
    isIdle = false;
    checkListener().then(scheduleCheck, (error) => {
      if (["EMFILE", "ENFILE"].includes(getErrorCode(error))) onOutOfDescriptors();
      scheduleCheck(false);
    });
  }

  server.on("connection", () => {
    connectionCount++;
    if (isIdle) scheduleCheck(false);
  });
  server.on("error", () => {/* The next check restarts the listener. */});
  runOnAbort(signal, () => clearTimeout(timer));
  scheduleCheck(true);
}

/** Throws EADDRINUSE if `port` accepts connections. macOS would let a specific and a wildcard address share it. */
async function assertPortUnused({ host, port }: ListenOptions): Promise<void> {
  // Binding first proves that `host` is local, so that no other machine is contacted.
  await using listener = createServer();
  await once(listener.listen({ host, port: 0 }), "listening");
  const { address } = listener.address() as AddressInfo;
  for (const hostname of WILDCARD_LOOPBACKS[address] ?? [address]) {
    using connection = await withTimeout(
      PROBE_TIMEOUT_MS,
      Deno.connect({ hostname, port }).catch(() => null),
    );
    if (connection) throw Object.assign(new Error(`port ${port} is in use`), { code: "EADDRINUSE" });
  }
}

/** Serves until `signal` aborts. Resolves with the bound port, or rejects with the error of listen(2). */
export async function serveHttp(
  router: Router,
  options: ListenOptions,
  signal: AbortSignal,
): Promise<number> {
  if (options.port !== 0) await assertPortUnused(options);
  const server = http.createServer(
    { headersTimeout: 0, requestTimeout: 0, keepAliveTimeout: 0 },
    serializeRequests((request, response) => {
      const { status, headers, body } = router(request);
      response.writeHead(status, headers).end(body);
    }),
  );
  const clearIdleTimeout = enforceIdleTimeout(server);
  server.on("upgrade", (request, socket, head) => {
    const response = router(request);
    if (!response.feed) return declineUpgrade(request, socket, response);
    clearIdleTimeout.call(socket);
    response.feed.acceptUpgrade(request, socket, head);
  });
  await once(server.listen({ host: options.host, port: options.port, backlog: BACKLOG }), "listening");
  const { port } = server.address() as AddressInfo;
  startAcceptWatchdog(server, options.onOutOfDescriptors, signal);
  runOnAbort(signal, () => server.close().closeAllConnections());
  return port;
}
