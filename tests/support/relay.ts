// @ts-nocheck: tests are untyped
import { createBroker } from "./broker.ts";
import { createPresence } from "./files.ts";
import { startServiceProcess } from "./service.ts";
import { waitUntil } from "./wait.ts";

export const startPublisherProcess = (url, content = createPresence("first"), options = {}) =>
  startServiceProcess({ content, args: ["--publish", url], ...options });

export const startReplicaProcess = (url, args = [], options = {}) =>
  startServiceProcess({ args: ["--from", url, ...args], ...options });

// Each of these returns a predicate for `waitForSnapshot`.
export const hasHealthyFocus = (focus) => ({ presence, problems }) =>
  presence?.current_focus === focus && problems.length === 0;
export const hasStatus = (expected) => ({ status }) => status === expected;
export const hasProblemMessage = (pattern) => ({ problems }) => pattern.test(problems[0]?.message);
export const isSourceLost = (pattern) => (snapshot) =>
  snapshot.status === "unknown" && snapshot.problems[0].code === "source_lost" &&
  hasProblemMessage(pattern)(snapshot);

/** Returns the status of each snapshot that `client` has received, from `startIndex` on. */
export const getStatuses = (client, startIndex = 0) =>
  client.snapshots.slice(startIndex).map(({ status }) => status);

/** Waits until the standard error of each of `services` matches `pattern`. */
export const waitForLog = (pattern, ...services) =>
  waitUntil(
    () => services.every(({ stderr }) => pattern.test(stderr)),
    () => `${pattern} in ${services.map(({ stderr }) => stderr).join("\n")}`,
  );

/** Starts a broker, a publisher, a replica and its feed client, which has received the focus "first". */
export async function startRelay(...replicaArgs) {
  await using stack = new AsyncDisposableStack();
  const broker = await stack.use(createBroker()).start();
  const publisher = stack.use(await startPublisherProcess(broker.url));
  const replica = stack.use(await startReplicaProcess(broker.url, replicaArgs));
  const client = await replica.openFeed();
  await client.waitForSnapshot(hasHealthyFocus("first"));
  return Object.assign(stack.move(), { broker, publisher, replica, client });
}

export const START_ORDERS = [
  ["broker", "publisher", "replica"],
  ["broker", "replica", "publisher"],
  ["publisher", "broker", "replica"],
  ["publisher", "replica", "broker"],
  ["replica", "broker", "publisher"],
  ["replica", "publisher", "broker"],
];
