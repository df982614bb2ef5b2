// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { addSignOff, createPresence } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { countDescriptors, spawnProcess } from "../support/process.ts";
import {
  getStatuses,
  hasHealthyFocus,
  hasProblemMessage,
  hasStatus,
  isSourceLost,
  startRelay,
} from "../support/relay.ts";
import { waitUntil } from "../support/wait.ts";

const test = withPrerequisites("nats-server");

/** Publishes the focus "before", kills the broker, and makes its store "intact", "empty" or "outdated". */
async function killBroker({ broker, publisher, client }, storeState) {
  const backupDirectory = `${broker.storeDirectory}.backup`;
  await spawnProcess(["cp", "-r", broker.storeDirectory, backupDirectory]).exited;
  publisher.writeFile(createPresence("before"));
  await client.waitForFocus("before");
  await broker.stop();
  if (storeState !== "intact") Deno.removeSync(broker.storeDirectory, { recursive: true });
  if (storeState === "outdated") Deno.renameSync(backupDirectory, broker.storeDirectory);
}

for (const storeState of ["intact", "empty", "outdated"]) {
  test(`a replica skips to the newest write after the broker restarts with an ${storeState} store`, async () => {
    await using relay = await startRelay();
    const { broker, publisher, client } = relay;
    const publisherClient = await publisher.openFeed();
    await killBroker(relay, storeState);
    const lostSnapshot = await client.waitForProblem("source_lost");
    assert.equal(lostSnapshot.status, "unknown");
    assert.equal(lostSnapshot.presence.current_focus, "before");
    for (const focus of ["missed 1", "missed 2", "newest"]) {
      publisher.writeFile(createPresence(focus));
      await publisherClient.waitForFocus(focus);
    }
    await broker.start();
    await client.waitForSnapshot(hasHealthyFocus("newest"));

    const focuses = client.snapshots.map(({ presence }) => presence?.current_focus);
    assert.deepEqual([...new Set(focuses.slice(focuses.indexOf("before")))], ["before", "newest"]);
    assert.deepEqual(publisherClient.problemCodes, []);
    publisher.writeFile(createPresence("after"));
    await client.waitForFocus("after");
  });
}

for (
  const [storeState, expectedMessage] of [["empty", /nothing is published/], ["outdated", /no heartbeat/]]
) {
  test(`a replica without a publisher keeps its last presence after the broker restarts with an ${storeState} store`, async () => {
    await using relay = await startRelay();
    await killBroker(relay, storeState);
    await relay.publisher.stop();
    await relay.broker.start();
    const { presence } = await relay.client.waitForSnapshot(isSourceLost(expectedMessage));
    assert.equal(presence.current_focus, "before");
  });
}

withPrerequisites("nats-server", "linux")(
  "a replica reports an unresponsive broker, and leaks no descriptor",
  async () => {
    await using relay = await startRelay();
    const { broker, publisher, replica, client } = relay;
    const descriptorCount = countDescriptors(replica.pid);
    broker.signal("SIGSTOP");
    const { problems } = await client.waitForProblem("source_lost");
    assert.match(problems[0].message, /has not responded|timed out/);
    publisher.writeFile(createPresence("newest"));
    await client.waitForSnapshot(hasProblemMessage(/cannot be reached/));
    broker.signal("SIGCONT");
    await client.waitForSnapshot(hasHealthyFocus("newest"));
    await waitUntil(() => countDescriptors(replica.pid) <= descriptorCount);
  },
);

test("a replica reports unknown while the publisher is suspended or stopped, even after a sign-off", async () => {
  await using relay = await startRelay();
  const { publisher, client } = relay;
  publisher.signal("SIGSTOP");
  await client.waitForSnapshot(isSourceLost(/no heartbeat/));
  publisher.writeFile(addSignOff(createPresence("signed off")));
  const snapshotCount = client.snapshots.length;
  publisher.signal("SIGCONT");
  await client.waitForSnapshot(hasStatus("away"));
  await publisher.stop();
  const { presence } = await client.waitForSnapshot(isSourceLost(/no heartbeat/));
  assert.equal(presence.current_focus, "signed off");
  assert.deepEqual(getStatuses(client, snapshotCount), ["away", "unknown"]);
});

test("a replica goes from unknown directly to away when the file is deleted during a broker outage", async () => {
  await using relay = await startRelay("--away-after", "9999");
  const { broker, publisher, client } = relay;
  const publisherClient = await publisher.openFeed();
  await broker.stop();
  await client.waitForSnapshot(hasStatus("unknown"));
  const snapshotCount = client.snapshots.length;
  Deno.removeSync(publisher.file);
  await publisherClient.waitForProblem("missing");
  await broker.start();
  await client.waitForProblem("missing");
  assert.deepEqual(getStatuses(client, snapshotCount).filter((status) => status !== "unknown"), ["away"]);
});
