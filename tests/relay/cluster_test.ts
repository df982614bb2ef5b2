// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { connect } from "@nats-io/transport-node";
import { getBucketStatus, startCluster, startMockBroker } from "../support/broker.ts";
import { createCertificate } from "../support/certificate.ts";
import { createPresence } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import {
  hasHealthyFocus,
  isSourceLost,
  startPublisherProcess,
  startReplicaProcess,
} from "../support/relay.ts";
import { waitUntil } from "../support/wait.ts";

const ELECTION_TIMEOUT_MS = 60_000;
const test = withPrerequisites("nats-server");

async function isBucketReplicated(url) {
  const status = await getBucketStatus(url).catch(() => null);
  return status?.streamInfo.cluster.replicas?.filter(({ current }) => current).length === 2;
}

test("the relay fails over when any one node of a three-node cluster stops", async () => {
  await using cluster = await startCluster();
  await using publisher = await startPublisherProcess(cluster.url);
  await using replica = await startReplicaProcess(cluster.url);
  const client = await replica.openFeed();
  await client.waitForSnapshot(hasHealthyFocus("first"), ELECTION_TIMEOUT_MS);
  for (const [index, node] of cluster.nodes.entries()) {
    await waitUntil(
      () => isBucketReplicated(cluster.url),
      "the bucket on all three nodes",
      ELECTION_TIMEOUT_MS,
    );
    await node.stop();
    publisher.writeFile(createPresence(`without node ${index}`));
    await client.waitForSnapshot(hasHealthyFocus(`without node ${index}`), ELECTION_TIMEOUT_MS);
    await node.start();
  }
  assert.doesNotMatch(publisher.stderr + replica.stderr, /two publishers/);
});

// This configuration denies every request at once, so a replica shows that it is connected without a leader election.
const DENY_ALL =
  'no_auth_user: a\nauthorization { users: [{ user: a, permissions: { publish: { deny: ">" } } }] }';
const isConnected = isSourceLost(/denies access/);

/** Restarts the other nodes, and waits until the first has advertised them. Over TLS it does so only on a change. */
async function advertiseNodes([first, ...others], tls = undefined) {
  await Promise.all(others.map((node) => node.stop()));
  const connection = await connect({ servers: `localhost:${first.port}`, tls });
  await Promise.all(others.map((node) => node.start()));
  await waitUntil(() => connection.getServers().filter(({ gossiped }) => gossiped).length === 3)
    .finally(() => connection.close());
}

/** Stops `node`, and waits until `client` has received a disconnect and then a connect. */
async function waitForReconnect(client, node) {
  const snapshotCount = client.snapshots.length;
  await node.stop();
  await client.waitForSnapshot((snapshot) =>
    client.snapshots.length > snapshotCount && isConnected(snapshot)
  );
}

test("a reconnect to the configured node does not wait for unreachable advertised addresses", async () => {
  using first = await startMockBroker();
  using second = await startMockBroker();
  using third = await startMockBroker();
  const getArgs = (index) => ["--client_advertise", [first, second, third][index].address];
  await using cluster = await startCluster({ getArgs, config: DENY_ALL });
  const [node] = cluster.nodes;
  await using replica = await startReplicaProcess(node.url);
  const client = await replica.openFeed();
  await client.waitForSnapshot(isConnected);
  await advertiseNodes(cluster.nodes);
  await node.stop();
  await client.waitForSnapshot(isSourceLost(/cannot be reached/));
  await node.start();
  // Dialing the three advertised addresses in turn takes 9 s.
  await client.waitForSnapshot(isConnected, 4000);
  assert.doesNotMatch(replica.stderr, /handshake_first/);
});

for (const scheme of ["nats", "tls"]) {
  withPrerequisites("nats-server", "openssl")(
    `a replica with one ${scheme}:// URL fails over to each advertised node in turn`,
    async () => {
      using certificate = await createCertificate();
      const isTls = scheme === "tls";
      const getArgs = () => isTls ? certificate.brokerArgs : [];
      await using cluster = await startCluster({ getArgs, config: DENY_ALL });
      const [first, second, third] = cluster.nodes;
      // The certificate is valid for localhost only, and the nodes advertise 127.0.0.1.
      const url = `${scheme}://localhost:${first.port}`;
      await using replica = await startReplicaProcess(url, [], certificate.trustOptions);
      const client = await replica.openFeed();
      await client.waitForSnapshot(isConnected);
      await advertiseNodes(cluster.nodes, isTls ? { caFile: `${certificate.dir}/ca.pem` } : undefined);
      // Suspending the third node makes the replica choose the second.
      third.signal("SIGSTOP");
      await waitForReconnect(client, first);
      third.signal("SIGCONT");
      await waitForReconnect(client, second);
    },
  );
}
