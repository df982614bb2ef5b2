import { createInitialState, createSnapshot } from "../presence/snapshot.ts";
import type { RelayConfig } from "../relay/config.ts";
import { EncodedSnapshot } from "../server/feed.ts";
import { type ServerOptions, startServer } from "../server/server.ts";
import { readClock } from "../util/timers.ts";
import { createLogger, createSnapshotLogger } from "./logger.ts";

export interface ServiceOptions extends Omit<ServerOptions, "onOutOfDescriptors"> {
  /** The relay to publish each snapshot to. */
  publish?: RelayConfig;
  writeLog(lines: string[]): Promise<void>;
}

export interface Service {
  port: number;
  /** Resolves when the signal has aborted, the last snapshot is sent and the port is closed. */
  stopped: Promise<void>;
}

const OUT_OF_DESCRIPTORS =
  "out of file descriptors, so new connections wait; raise the limit with `ulimit -n`";

/** Sends the snapshots of `options.source` to the server, the relay and the log. Rejects if it cannot listen. */
export async function startService(options: ServiceOptions, signal: AbortSignal): Promise<Service> {
  const { source, publish } = options;
  // Imported on demand, so that a service without a relay does not load NATS.
  const relay = publish && await import("../relay/publisher.ts");
  // The outputs stop after the source, so that they still send its last snapshot.
  const outputs = new AbortController();
  const log = createLogger(options.writeLog, outputs.signal);
  const logSnapshot = createSnapshotLogger(log, source.name);
  let current = new EncodedSnapshot(createSnapshot(createInitialState(), readClock()));

  const onOutOfDescriptors = (): void => log("descriptors", [{ text: OUT_OF_DESCRIPTORS }]);
  const server = await startServer(current, { ...options, onOutOfDescriptors }, outputs.signal).catch(
    (error) => {
      outputs.abort();
      throw error;
    },
  );
  const publisher = relay?.startPublisher(publish!, {
    getValue() {
      // After a system suspend, a stale status must not be published with a new `now`.
      source.refresh();
      return current.getBytesAt(source.getNowMs());
    },
    log: (topic, text) => log(topic, [{ text }]),
  }, outputs.signal);

  const sourceStopped = source.run((snapshot) => {
    const encoded = new EncodedSnapshot(snapshot);
    if (encoded.hasSameContent(current)) return;
    current = encoded;
    const sent = server.publishSnapshot(encoded);
    publisher?.notifyChange();
    logSnapshot(snapshot);
    return sent;
  }, signal);

  const stopped = sourceStopped.then(async () => {
    outputs.abort();
    await Promise.all([server.stopped, publisher?.stopped]);
  });
  return { port: server.port, stopped };
}
