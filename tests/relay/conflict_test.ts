// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { withBucket } from "../support/broker.ts";
import { addSignOff, createPresence, createTempDirectory, formatSecondsAgo } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { getSourceArgv, withClockOffset } from "../support/process.ts";
import {
  getStatuses,
  hasHealthyFocus,
  isSourceLost,
  startPublisherProcess,
  startRelay,
  startReplicaProcess,
  waitForLog,
} from "../support/relay.ts";
import { delay, waitUntil } from "../support/wait.ts";

const HOUR_MS = 3_600_000;
const RECOVERY_TIMEOUT_MS = 10_000;
const test = withPrerequisites("nats-server");
const isConflict = isSourceLost(/two publishers/);

const getRevision = async ({ url }) => (await withBucket(url, (bucket) => bucket.get("timmy"))).revision;

/** Waits for three more puts, by which time a publisher has detected any conflict, and asserts that none has. */
async function assertNoConflict({ broker, replica }, ...publishers) {
  const revision = await getRevision(broker);
  await waitUntil(async () => await getRevision(broker) >= revision + 3);
  for (const { stderr } of [replica, ...publishers]) assert.doesNotMatch(stderr, /two publishers/);
}

const SECOND_PUBLISHERS = [
  ["another status", () => addSignOff(createPresence("second")), 0],
  ["identical content", ({ file }) => Deno.readTextFileSync(file), 0],
  ["a clock 1 hour behind", () => createPresence("second", { liveness: formatSecondsAgo(3600) }), -HOUR_MS],
];

for (const [description, createContent, offsetMs] of SECOND_PUBLISHERS) {
  test(`replicas report a conflict with a second publisher that has ${description}, until one stops`, async () => {
    using scripts = createTempDirectory();
    await using relay = await startRelay();
    const { broker, publisher, client } = relay;
    const options = offsetMs ? withClockOffset(scripts.dir, offsetMs) : {};
    await using secondPublisher = await startPublisherProcess(broker.url, createContent(publisher), options);
    await client.waitForSnapshot(isConflict);
    const snapshotCount = client.snapshots.length;
    await waitForLog(/not published .* two publishers .* its own key/, publisher, secondPublisher);

    await using lateReplica = await startReplicaProcess(broker.url);
    const lateClient = await lateReplica.openFeed();
    await lateClient.waitForSnapshot(isConflict);
    // Longer than each timeout that could end the conflict early.
    await delay(7000);
    assert.ok(client.snapshots.slice(snapshotCount).every(isConflict));
    assert.deepEqual([...new Set(getStatuses(lateClient))], ["unknown"]);
    assert.equal((await publisher.fetchSnapshot()).status, "active");

    await secondPublisher.stop();
    await Promise.all(
      [client, lateClient].map((feed) => feed.waitForSnapshot(hasHealthyFocus("first"), RECOVERY_TIMEOUT_MS)),
    );
    await waitForLog(/two publishers.*Z published/s, publisher);
  });
}

test("a conflict continues while one publisher puts far more often than the other", async () => {
  await using relay = await startRelay();
  const { broker, publisher, client } = relay;
  await using _secondPublisher = await startPublisherProcess(broker.url, createPresence("second"));
  await client.waitForSnapshot(isConflict);
  const snapshotCount = client.snapshots.length;
  for (let index = 0; index < 120; index++) {
    publisher.writeFile(createPresence(`write ${index}`));
    await delay(50);
  }
  assert.ok(client.snapshots.slice(snapshotCount).every(isConflict));
  await publisher.stop();
  await client.waitForSnapshot(hasHealthyFocus("second"), RECOVERY_TIMEOUT_MS);
});

test("publisher restarts and a move to a host with another clock are no conflict", async () => {
  using scripts = createTempDirectory();
  await using relay = await startRelay();
  const publishers = [relay.publisher];
  for (const [signal, offsetMs] of [["SIGTERM", 0], ["SIGKILL", 0], ["SIGTERM", -HOUR_MS], ["SIGKILL", 0]]) {
    await publishers.at(-1).stop(signal);
    const focus = `publisher ${publishers.length}`;
    const content = createPresence(focus, { liveness: formatSecondsAgo(-offsetMs / 1000) });
    const options = withClockOffset(scripts.dir, offsetMs);
    publishers.push(relay.use(await startPublisherProcess(relay.broker.url, content, options)));
    await relay.client.waitForSnapshot(hasHealthyFocus(focus));
  }
  await assertNoConflict(relay, ...publishers);
});

test("a broker restart is no conflict", async () => {
  await using relay = await startRelay();
  await relay.broker.stop();
  await relay.broker.start();
  await assertNoConflict(relay, relay.publisher);
});

test("a put that the broker stores after its timeout is no conflict", async () => {
  await using relay = await startRelay();
  relay.broker.signal("SIGSTOP");
  await waitForLog(/timed out/, relay.publisher);
  relay.broker.signal("SIGCONT");
  await assertNoConflict(relay, relay.publisher);
});

test("steps of the publisher's wall clock are no conflict", async () => {
  using scripts = createTempDirectory();
  await using relay = await startRelay();
  await relay.publisher.stop();
  const preloadPath = `${scripts.dir}/clock.js`;
  const offsetExpression = `Math.floor(performance.now() / 1000) % 2 * ${HOUR_MS}`;
  Deno.writeTextFileSync(preloadPath, `const { now } = Date; Date.now = () => now() + ${offsetExpression};`);
  const options = { product: getSourceArgv("--preload", preloadPath) };
  await using publisher = await startPublisherProcess(relay.broker.url, undefined, options);
  await assertNoConflict(relay, publisher);
});
