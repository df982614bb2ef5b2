// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { connect } from "../../lib/client/client.ts";
import { createBroker } from "../support/broker.ts";
import { createPresence, createTempDirectory, formatSecondsAgo } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { withClockOffset } from "../support/process.ts";
import {
  getStatuses,
  hasHealthyFocus,
  isSourceLost,
  startPublisherProcess,
  startRelay,
  startReplicaProcess,
} from "../support/relay.ts";
import { delay, waitUntil } from "../support/wait.ts";

const HOUR_MS = 3_600_000;
const test = withPrerequisites("nats-server");

for (
  const [role, publisherOffsetMs, replicaOffsetMs] of [["publisher", -3 * HOUR_MS, 0], [
    "replica",
    0,
    3 * HOUR_MS,
  ]]
) {
  test(`a replica serves the publisher's time when the ${role}'s clock is offset by 3 hours`, async () => {
    using scripts = createTempDirectory();
    const getClockOptions = (offsetMs) => offsetMs ? withClockOffset(scripts.dir, offsetMs) : {};
    await using broker = await createBroker().start();
    const content = createPresence("working", { liveness: formatSecondsAgo(-publisherOffsetMs / 1000) });
    await using _publisher = await startPublisherProcess(
      broker.url,
      content,
      getClockOptions(publisherOffsetMs),
    );
    await using replica = await startReplicaProcess(
      broker.url,
      ["--away-after", "200"],
      getClockOptions(replicaOffsetMs),
    );
    const client = await replica.openFeed();
    await client.waitForSnapshot(hasHealthyFocus("working"));

    const views = [];
    const controller = new AbortController();
    connect(replica.link, (view) => views.push(view), { signal: controller.signal });
    const heartbeat = await waitUntil(() =>
      views.length > 0 && client.heartbeats.find(({ now }) => now > client.last.now)
    );
    await delay(1000);
    controller.abort();
    const socketViews = views.filter(({ connection }) => connection !== "polling");
    assert.deepEqual(socketViews.map(({ connection }) => connection), ["live"]);
    assert.equal(socketViews[0].snapshot.status, "active");
    for (const { now } of [heartbeat, await replica.fetchSnapshot(), (await replica.openFeed()).last]) {
      assert.ok(Math.abs(Date.parse(now) - Date.now() - publisherOffsetMs) < 60_000, now);
    }
  });
}

for (const isPublisherAlive of [true, false]) {
  test(`a resumed replica reports no status from buffered responses, with the publisher ${isPublisherAlive ? "running" : "stopped"}`, async () => {
    await using relay = await startRelay("--away-after", "60");
    const { publisher, replica, client } = relay;
    publisher.writeFile(createPresence("before", { liveness: formatSecondsAgo(55) }));
    await client.waitForFocus("before");
    const snapshotCount = client.snapshots.length;
    replica.signal("SIGSTOP");
    publisher.writeFile(createPresence("during"));
    await delay(5500);
    if (!isPublisherAlive) await publisher.stop();
    replica.signal("SIGCONT");
    await client.waitForSnapshot(isPublisherAlive ? hasHealthyFocus("during") : isSourceLost(/no heartbeat/));
    await delay(2000);
    const expected = isPublisherAlive ? ["unknown", "active"] : ["unknown"];
    assert.deepEqual([...new Set(getStatuses(client, snapshotCount))], expected);
  });
}
