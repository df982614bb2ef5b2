// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createBroker, startMockBroker } from "../support/broker.ts";
import { createPresence } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import {
  hasHealthyFocus,
  hasProblemMessage,
  isSourceLost,
  startPublisherProcess,
  startRelay,
  startReplicaProcess,
  waitForLog,
} from "../support/relay.ts";
import { delay, waitUntil } from "../support/wait.ts";

const test = withPrerequisites("nats-server");

const AUTH_CASES = [
  ["password", ["--user", "timmy", "--pass", "s3cret/@,#"], "timmy:s3cret%2F@,%23"],
  ["token", ["--auth", "s3cret"], "s3cret"],
];

for (const [kind, args, userInfo] of AUTH_CASES) {
  test(`the connection authenticates with a ${kind}, reports an invalid one, and prints neither`, async () => {
    await using broker = await createBroker({ args }).start();
    const validUrl = broker.url.replace("//", `//${userInfo}@`);
    const invalidUrl = broker.url.replace("//", `//${userInfo}s3cret@`);
    await using publisher = await startPublisherProcess(validUrl);
    await using replica = await startReplicaProcess(validUrl);
    await using rejectedPublisher = await startPublisherProcess(invalidUrl);
    await using rejectedReplica = await startReplicaProcess(invalidUrl);
    await (await replica.openFeed()).waitForSnapshot(hasHealthyFocus("first"));
    const rejectedClient = await rejectedReplica.openFeed();
    const snapshot = await rejectedClient.waitForSnapshot(hasProblemMessage(/rejected the credentials/));
    await waitForLog(/rejected the credentials/, rejectedPublisher, rejectedReplica);
    assert.doesNotMatch(JSON.stringify(snapshot), /s3cret/);
    for (const { stdout, stderr } of [publisher, replica, rejectedPublisher, rejectedReplica]) {
      assert.doesNotMatch(stdout + stderr, /s3cret/);
    }
  });
}

test("the connection reports credentials that become invalid, and keeps retrying", async () => {
  await using relay = await startRelay();
  const { broker, publisher, client } = relay;
  await broker.stop();
  await broker.start("--auth", "new");
  await client.waitForSnapshot(hasProblemMessage(/rejected the credentials/));
  await broker.stop();
  await broker.start();
  publisher.writeFile(createPresence("again"));
  await client.waitForSnapshot(hasHealthyFocus("again"));
});

Deno.test("the process survives a TCP reset at each step of the NATS handshake", async () => {
  const formatInfo = (fields = {}) =>
    `INFO ${JSON.stringify({ version: "2.9.10", proto: 1, max_payload: 1e6, headers: true, ...fields })}\r\n`;
  const handshakes = [
    [""],
    ["HTTP/1.1 400 Bad Request\r\n"],
    [formatInfo()],
    [formatInfo(), "-ERR 'Authorization Violation'\r\n"],
    [formatInfo(), "PONG\r\n"],
    [formatInfo(), "PONG\r\n", "-ERR 'Stale Connection'\r\n"],
    [formatInfo({ tls_required: true })],
    [formatInfo({ tls_required: true }), "no TLS record"],
  ];
  await Promise.all(handshakes.map(async (responses) => {
    using broker = await startMockBroker((socket) => {
      const pending = [...responses];
      const sendNextResponse = () => {
        if (pending.length > 0) socket.write(pending.shift());
        if (pending.length === 0) socket.resetAndDestroy();
      };
      socket.on("data", sendNextResponse);
      sendNextResponse();
    });
    await using replica = await startReplicaProcess(`nats://${broker.address}`);
    // A failed attempt opens a second socket to read the broker's greeting.
    await waitUntil(
      () => broker.sockets.length >= 8 || replica.code !== undefined,
      "four connection attempts",
    );
    assert.equal(replica.code, undefined, replica.stderr);
    assert.equal((await replica.fetchSnapshot()).problems[0].code, "source_lost");
  }));
});

test("the publisher and the replica report a broker without JetStream", async () => {
  await using broker = await createBroker({ config: "jetstream: disabled" }).start();
  await using publisher = await startPublisherProcess(broker.url);
  await using replica = await startReplicaProcess(broker.url);
  await waitForLog(/with -js/, publisher, replica);
});

const LIMIT_CONFIGS = [
  ["server", "jetstream { store_dir: store }\nmax_connections: 1"],
  [
    "account",
    "jetstream { store_dir: store }\nno_auth_user: a\n" +
    "accounts { A { jetstream: enabled, users: [{ user: a }], limits { max_connections: 1 } } }",
  ],
];

for (const [scope, config] of LIMIT_CONFIGS) {
  test(`the connection names the ${scope}'s max_connections, and connects when a slot is free`, async () => {
    await using broker = await createBroker({ config }).start();
    await using publisher = await startPublisherProcess(broker.url);
    await waitForLog(/Z published/, publisher);
    await using replica = await startReplicaProcess(broker.url);
    const client = await replica.openFeed();
    await client.waitForSnapshot(isSourceLost(/raise max_connections/));
    await publisher.stop();
    await client.waitForFocus("first");
  });
}

// nats-server has handshake_first from 2.10 on. It sends nothing, and closes the socket after its TLS timeout.
for (const tlsTimeoutMs of [2000, 10_000]) {
  Deno.test(`the connection names handshake_first when the broker waits ${tlsTimeoutMs} ms for TLS`, async () => {
    using broker = await startMockBroker((socket) => socket.setTimeout(tlsTimeoutMs, () => socket.end()));
    await using replica = await startReplicaProcess(`tls://${broker.address}`);
    await (await replica.openFeed()).waitForSnapshot(isSourceLost(/handshake_first/));
  });
}

Deno.test("the connection reports a listener that closes each socket at once as unreachable", async () => {
  using proxy = await startMockBroker((socket) => socket.end());
  await using replica = await startReplicaProcess(`nats://${proxy.address}`);
  await waitUntil(() => proxy.sockets.length >= 4);
  assert.match((await replica.fetchSnapshot()).problems[0].message, /cannot be reached/);
});

test("the connection keeps reporting a specific cause while another server is unreachable", async () => {
  await using stoppedBroker = createBroker();
  await using broker = await createBroker({ args: ["--auth", "s3cret"] }).start();
  await using replica = await startReplicaProcess(`${stoppedBroker.url},${broker.url}`);
  const client = await replica.openFeed();
  await client.waitForSnapshot(isSourceLost(/rejected the credentials/));
  const snapshotCount = client.snapshots.length;
  await delay(2500);
  assert.equal(client.snapshots.length, snapshotCount);
});
