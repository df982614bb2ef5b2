// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import releasedValues from "../fixtures/released/relayed_values.json" with { type: "json" };
import { createBroker, getBucketStatus, putValue, withBucket } from "../support/broker.ts";
import { addSignOff, createPresence, encodeContent, example, formatSecondsAgo } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import {
  getStatuses,
  hasHealthyFocus,
  hasProblemMessage,
  hasStatus,
  isSourceLost,
  START_ORDERS,
  startPublisherProcess,
  startRelay,
  startReplicaProcess,
  waitForLog,
} from "../support/relay.ts";
import { startServiceProcess } from "../support/service.ts";
import { delay, waitUntil } from "../support/wait.ts";

const test = withPrerequisites("nats-server");

for (const startOrder of START_ORDERS) {
  test(`a replica receives the snapshot when the start order is ${startOrder}`, async () => {
    await using broker = createBroker();
    await using stack = new AsyncDisposableStack();
    let client;
    for (const role of startOrder) {
      if (role === "broker") await broker.start();
      if (role === "publisher") stack.use(await startPublisherProcess(broker.url));
      if (role === "replica") client = await stack.use(await startReplicaProcess(broker.url)).openFeed();
    }
    assert.equal((await client.waitForSnapshot(hasHealthyFocus("first"))).status, "active");
  });
}

test("a replica reports unknown without a broker, a bucket or its key, and creates no bucket", async () => {
  await using broker = createBroker();
  await using replica = await startReplicaProcess(broker.url);
  const client = await replica.openFeed();
  const { problems } = await client.waitForSnapshot(hasProblemMessage(/cannot be reached/));
  assert.deepEqual(problems.map(({ code }) => code), ["source_lost"]);
  await broker.start();
  await client.waitForSnapshot(isSourceLost(/nothing is published/));
  await assert.rejects(getBucketStatus(broker.url), /stream not found/);
  await using publisher = await startPublisherProcess(`${broker.url}/other-key`);
  await waitForLog(/Z published/, publisher);
  await delay(2000);
  assert.deepEqual([...new Set(getStatuses(client))], ["unknown"]);
  assert.equal(client.last.presence, null);
});

test("a replica serves the publisher's snapshot for each kind of file, and the bucket stores one value", async () => {
  await using relay = await startRelay();
  const { broker, publisher, replica, client } = relay;
  const serializeWithoutNow = (snapshot) => JSON.stringify({ ...snapshot, now: 0 });
  const fetchPresenceText = async ({ url, query }) => (await fetch(`${url}presence.json${query}`)).text();
  const publisherClient = await publisher.openFeed();
  const deepest = JSON.parse("[".repeat(31) + "]".repeat(31));
  const largest = createPresence("", { deepest, concerns: Array(30).fill(7) });
  largest.current_focus = "x".repeat(256 * 1024 - encodeContent(largest).length);
  const contents = [
    { ...example, liveness: formatSecondsAgo(0) },
    JSON.stringify(createPresence("64-bit id")).replace("}", ',"id":12345678901234567890}'),
    createPresence("invalid mood", { mood: "calm" }),
    "{ truncated",
    { version: 2, note: "new" },
    largest,
    null,
    createPresence(""),
  ];
  for (const content of contents) {
    const previous = publisherClient.last;
    if (content === null) Deno.removeSync(publisher.file);
    else publisher.writeFile(content);
    const expected = serializeWithoutNow(
      await publisherClient.waitForSnapshot((snapshot) => snapshot !== previous),
    );
    await client.waitForSnapshot((snapshot) => serializeWithoutNow(snapshot) === expected);
    assert.equal(await fetchPresenceText(replica), await fetchPresenceText(publisher));
  }
  const { values, history, streamInfo } = await getBucketStatus(broker.url);
  assert.equal(values, 1);
  assert.equal(history, 1);
  assert.ok(streamInfo.config.max_bytes > 0);
});

test("a replica receives a change before its next poll", async () => {
  await using relay = await startRelay();
  const startMs = performance.now();
  for (let index = 0; index < 30; index++) {
    relay.publisher.writeFile(createPresence(`write ${index}`));
    await relay.client.waitForFocus(`write ${index}`);
  }
  // With polling alone, each of the 30 writes would take over 1 s.
  assert.ok(performance.now() - startMs < 20_000);
});

test("the publisher flushes a write that immediately precedes SIGTERM", async () => {
  await using relay = await startRelay();
  relay.publisher.writeFile(createPresence("last write"));
  assert.equal((await relay.publisher.stop("SIGTERM")).code, 0);
  await relay.client.waitForFocus("last write");
});

test("the publisher flushes a deletion that immediately precedes SIGTERM", async () => {
  await using relay = await startRelay();
  Deno.removeSync(relay.publisher.file);
  assert.equal((await relay.publisher.stop("SIGTERM")).code, 0);
  assert.equal((await relay.client.waitForProblem("missing")).status, "away");
});

test("a replica reports an invalid value and a deleted key, and keeps its last presence", async () => {
  await using relay = await startRelay();
  const { broker, publisher, client } = relay;
  await publisher.stop();
  for (const value of ["\xff{", "1".repeat(900_000), "[]", ""]) {
    await putValue(broker.url, value);
    await client.waitForSnapshot(isSourceLost(/not a valid snapshot/));
    await withBucket(broker.url, (bucket) => bucket.delete("timmy"));
    const { presence } = await client.waitForSnapshot(isSourceLost(/nothing is published/));
    assert.equal(presence.current_focus, "first");
  }
});

test("the publisher's heartbeats reach no feed client and do not accumulate on the broker", async () => {
  await using relay = await startRelay();
  const getStreamState = async () => (await getBucketStatus(relay.broker.url)).streamInfo.state;
  const snapshotCount = relay.client.snapshots.length;
  const initialSequence = (await getStreamState()).last_seq;
  await waitUntil(async () => (await getStreamState()).last_seq >= initialSequence + 6);
  const { messages, consumer_count } = await getStreamState();
  assert.equal(relay.client.snapshots.length, snapshotCount);
  assert.equal(messages, 1);
  assert.equal(consumer_count, 1);
  assert.doesNotMatch(relay.publisher.stderr, /another client/);
});

test("the publisher restores a value that another client overwrote, and logs it", async () => {
  await using relay = await startRelay();
  const { broker, publisher, client } = relay;
  await putValue(broker.url, "invalid");
  await waitForLog(/restored .* after another client/, publisher);
  await waitUntil(async () =>
    (await withBucket(broker.url, (bucket) => bucket.get("timmy"))).string().includes('"first"')
  );
  await client.waitForSnapshot(hasHealthyFocus("first"));
  assert.doesNotMatch(publisher.stderr, /two publishers/);
});

test("the URL path selects the key, also in TIMMY_PRESENCE_PUBLISH and TIMMY_PRESENCE_FROM", async () => {
  await using relay = await startRelay();
  const url = `${relay.broker.url}/second`;
  await using _publisher = await startServiceProcess({
    content: createPresence("second"),
    env: { TIMMY_PRESENCE_PUBLISH: url },
  });
  await using replica = await startServiceProcess({ env: { TIMMY_PRESENCE_FROM: url } });
  await (await replica.openFeed()).waitForSnapshot(hasHealthyFocus("second"));
  assert.equal(relay.client.last.presence.current_focus, "first");
});

test("a replica defaults to the publisher's stale timeout, and applies its own --share", async () => {
  await using broker = await createBroker().start();
  const content = createPresence("slow cycle", { liveness: formatSecondsAgo(600), mood: "tired" });
  await using _publisher = await startServiceProcess({
    content,
    args: ["--publish", broker.url, "--away-after", "900"],
  });
  await using replica = await startReplicaProcess(broker.url, ["--share", "mood"]);
  const guest = await replica.openFeed("");
  const { status, presence, withheld } = await guest.waitForSnapshot(hasHealthyFocus("Working"));
  assert.equal(status, "active");
  assert.equal(presence.mood, "tired");
  assert.equal(withheld.length, 4);
});

for (const [version, [storedValue]] of Object.entries(releasedValues)) {
  test(`a replica serves a value stored by ${version} unchanged, with the status unknown`, async () => {
    await using relay = await startRelay();
    await relay.publisher.stop();
    await putValue(relay.broker.url, JSON.stringify(storedValue));
    await using replica = await startReplicaProcess(relay.broker.url);
    const actual = await (await replica.openFeed()).waitForSnapshot(isSourceLost(/no heartbeat/));
    assert.deepEqual(
      { ...actual, problems: actual.problems.slice(1), now: 0 },
      { ...storedValue, status: "unknown", now: 0 },
    );
  });
}

test("a replica's --away-after overrides the publisher's, whether it is longer or shorter", async () => {
  await using broker = await createBroker().start();
  const content = createPresence("slow", { liveness: formatSecondsAgo(600) });
  await using publisher = await startPublisherProcess(broker.url, content);
  await using longTimeoutReplica = await startReplicaProcess(broker.url, ["--away-after", "900"]);
  const longTimeoutClient = await longTimeoutReplica.openFeed();
  const { status, away_at } = await longTimeoutClient.waitForSnapshot(hasHealthyFocus("slow"));
  assert.equal(status, "active");
  assert.equal(Date.parse(away_at) - Date.parse(content.liveness), 900_000);
  publisher.writeFile(addSignOff(createPresence("signed off")));
  assert.equal((await longTimeoutClient.waitForFocus("signed off")).status, "away");

  await using shortTimeoutReplica = await startReplicaProcess(broker.url, ["--away-after", "60"]);
  const shortTimeoutClient = await shortTimeoutReplica.openFeed();
  await shortTimeoutClient.waitForSnapshot(hasHealthyFocus("signed off"));
  publisher.writeFile(createPresence("almost stale", { liveness: formatSecondsAgo(57) }));
  await shortTimeoutClient.waitForSnapshot(hasStatus("active"));
  await shortTimeoutClient.waitForSnapshot(hasStatus("away"));
});
