// @ts-nocheck: tests are untyped
import { once } from "node:events";
import { createServer } from "node:net";
import { Kvm } from "@nats-io/kv";
import { connect } from "@nats-io/transport-node";
import { createTempDirectory } from "./files.ts";
import { findExecutable } from "./prerequisites.ts";
import { findFreePort, spawnProcess } from "./process.ts";
import { waitUntil } from "./wait.ts";

/** Allocates a loopback port and a store for a nats-server, which `start` spawns. Use it with `await using`. */
export function createBroker({ args = [], config = "jetstream { store_dir: store }", env = {} } = {}) {
  const port = findFreePort();
  const directory = createTempDirectory();
  Deno.writeTextFileSync(`${directory.dir}/nats.conf`, config);
  let child;
  return {
    url: `nats://127.0.0.1:${port}`,
    port,
    storeDirectory: `${directory.dir}/store`,
    async start(...extraArgs) {
      const argv = [findExecutable("nats-server"), "-c", "nats.conf", "-a", "127.0.0.1", "-p", String(port)];
      child = spawnProcess([...argv, ...args, ...extraArgs], { cwd: directory.dir, env });
      await waitUntil(() => child.stderr.includes("Server is ready"), () => `nats-server: ${child.stderr}`);
      return this;
    },
    signal: (signal) => child.signal(signal),
    stop: (signal?) => child?.stop(signal),
    async [Symbol.asyncDispose]() {
      await this.stop();
      directory[Symbol.dispose]();
    },
  };
}

/** Starts a three-node cluster. `getArgs(index)` adds arguments to one node. Use it with `await using`. */
export async function startCluster({ getArgs = (_index) => [], config = undefined } = {}) {
  const routes = Array.from({ length: 3 }, () => `nats://127.0.0.1:${findFreePort()}`);
  const nodes = await Promise.all(routes.map((route, index) => {
    const clusterArgs = ["--cluster_name", "test", "--cluster", route, "--routes", routes.join()];
    return createBroker({ args: ["-n", `node${index}`, ...clusterArgs, ...getArgs(index)], config }).start();
  }));
  return {
    nodes,
    url: nodes.map(({ url }) => url).join(),
    [Symbol.asyncDispose]: () => Promise.all(nodes.map((node) => node[Symbol.asyncDispose]())),
  };
}

/** Listens on a loopback port, and calls `onSocket` for each connection. Use it with `using`. */
export async function startMockBroker(onSocket = (_socket) => {}) {
  const sockets = [];
  const server = createServer((socket) => {
    sockets.push(socket.on("error", () => {}));
    onSocket(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    address: `127.0.0.1:${server.address().port}`,
    sockets,
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Calls `action(bucket, connection)` on a separate NATS connection, and resolves with its result. */
export async function withBucket(url, action, connectOptions = {}) {
  const connection = await connect({ servers: url.split(","), ...connectOptions });
  try {
    return await action(await new Kvm(connection).open("timmy-presence"), connection);
  } finally {
    await connection.close();
  }
}

export const getBucketStatus = (url) => withBucket(url, (bucket) => bucket.status());

export const putValue = (url, value) => withBucket(url, (bucket) => bucket.put("timmy", value));
