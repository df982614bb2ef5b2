// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { addSignOff, createPresence } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import {
  getStatuses,
  hasHealthyFocus,
  START_ORDERS,
  startPublisherProcess,
  startRelay,
  startReplicaProcess,
} from "../support/relay.ts";

const test = withPrerequisites("nats-server");

// Each permutation is used once as the stop order and once as the start order.
for (const [index, stopOrder] of START_ORDERS.entries()) {
  const startOrder = START_ORDERS.at(index - 1);
  test(`a replica never reports the outdated status after stopping ${stopOrder} and starting ${startOrder}`, async () => {
    await using relay = await startRelay();
    const { broker, publisher } = relay;
    for (const role of stopOrder) await relay[role].stop();
    publisher.writeFile(addSignOff(createPresence("signed off")));
    let client;
    for (const role of startOrder) {
      if (role === "broker") await broker.start();
      if (role === "replica") client = await relay.use(await startReplicaProcess(broker.url)).openFeed();
      if (role !== "publisher") continue;
      // If the publisher starts last, the replica must read the outdated value before it is overwritten.
      if (role === startOrder.at(-1)) await client.waitForFocus("first");
      relay.use(await startPublisherProcess(broker.url, undefined, { file: publisher.file }));
    }
    await client.waitForSnapshot(hasHealthyFocus("signed off"));
    assert.deepEqual(getStatuses(client).filter((status) => status !== "unknown"), ["away"]);
  });
}
