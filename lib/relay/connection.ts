import { isIP } from "node:net";
import { jetstream, type JetStreamClient } from "@nats-io/jetstream";
import type { NatsConnection } from "@nats-io/transport-node";
import { createThrottle } from "../util/throttle.ts";
import { delayUnlessAborted, runOnAbort } from "../util/timers.ts";
import type { RelayConfig } from "./config.ts";
import { describeDialError, describeNatsError, dialServer, TIMEOUT_MS, UNREACHABLE } from "./dial.ts";

const RETRY_DELAY_MS = 1000;

/** The NATS client removes all listeners from a socket that it discards, so a late reset or TLS alert is uncaught. */
function ignoreLateSocketError(event: ErrorEvent): void {
  const isSocketError = ["read", "write", "connect", "shutdown"].includes(event.error?.syscall);
  if (isSocketError || /^ERR_SSL_/.test(event.error?.code)) event.preventDefault();
}

/**
 * Stays connected, and runs `syncKey` after each connect, `intervalMs` after its last run, and on each call of the
 * returned function. Runs never overlap. `onError` receives the cause of each failed run or connection.
 *
 * Each configured or advertised server is dialed in its own loop, and the first to connect wins. The NATS client's
 * own reconnect waits for each unreachable address in turn, and does not report why an attempt failed.
 */
export function startSyncLoop(
  config: RelayConfig,
  intervalMs: number,
  { syncKey, onError }: {
    syncKey(client: JetStreamClient): Promise<unknown>;
    onError(message: string): void;
  },
  signal: AbortSignal,
): () => void {
  let connection: NatsConnection | undefined;
  let client: JetStreamClient | undefined;
  let advertised: [server: string, tlsName: string][] = [];
  const dialingServers = new Set<string>();
  /** The last error of each configured server since the last connect. */
  const dialErrors = new Map<string, string>();

  const requestSync = createThrottle(async () => {
    interval.refresh();
    const current = client;
    if (current) {
      await syncKey(current).catch((error) => client === current && onError(describeNatsError(error)));
    }
  }, signal);
  const interval = setInterval(requestSync, intervalMs);

  async function runConnection(candidate: NatsConnection, tlsName: string): Promise<void> {
    if (connection || signal.aborted) return candidate.close();
    connection = candidate;
    // The two packages depend on different nats-core versions, whose types differ in members that are unused here.
    client = jetstream(connection as unknown as Parameters<typeof jetstream>[0], { timeout: TIMEOUT_MS });
    dialErrors.clear();
    requestSync();
    const error = await candidate.closed();
    connection = client = undefined;
    if (signal.aborted) return;
    onError(error ? describeNatsError(error) : UNREACHABLE);
    const pool = candidate.getServers();
    // Over TLS, the client may learn the other nodes only when the cluster changes, so the previous list is kept.
    if (pool.length > 1 || !config.isTls) {
      // An advertised IP address is verified under the host name of the server that advertised it.
      advertised = pool.map((entry) => [entry.listen, isIP(entry.hostname) ? entry.tlsName || tlsName : ""]);
    }
    for (const server of config.servers) runDialLoop(server);
    for (const [server, name] of advertised) runDialLoop(server, name);
  }

  async function reportDialError(error: Error, server: string): Promise<void> {
    if (!config.servers.includes(server)) return;
    const message = await describeDialError(error, server);
    if (connection || signal.aborted) return;
    dialErrors.set(server, message);
    onError([...dialErrors.values()].find((text) => text !== UNREACHABLE) ?? UNREACHABLE);
  }

  async function runDialLoop(server: string, tlsName = ""): Promise<void> {
    if (dialingServers.has(server)) return;
    dialingServers.add(server);
    do {
      await dialServer(config, server, tlsName)
        .then((candidate) => runConnection(candidate, tlsName), (error) => reportDialError(error, server));
    } while (await delayUnlessAborted(RETRY_DELAY_MS, signal) && !connection);
    dialingServers.delete(server);
  }

  // The listener outlives `signal`, because closing the connection can also raise a late socket error.
  addEventListener("error", ignoreLateSocketError);
  runOnAbort(signal, () => {
    clearInterval(interval);
    client = undefined;
    connection?.close();
  });
  for (const server of config.servers) runDialLoop(server);
  return requestSync;
}
