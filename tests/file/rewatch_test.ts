// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { watchFile } from "../../lib/file/watch.ts";
import { createFifo, createPresence, createTempDirectory, writeAtomically } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { countDescriptors, PRODUCT_ARGV } from "../support/process.ts";
import { formatRequest, openTcpSocket, startServiceProcess, UPGRADE_HEADERS } from "../support/service.ts";
import { delay, waitUntil } from "../support/wait.ts";

function recreateDirectory(directory) {
  Deno.removeSync(directory, { recursive: true });
  Deno.mkdirSync(directory);
}

function replaceSymlink(path, target) {
  Deno.symlinkSync(target, `${path}.link`);
  Deno.renameSync(`${path}.link`, path);
}

/** Watches `path`. The caller controls polling, so an update without a poll proves that an event arrived. */
function startWatcher(path) {
  const controller = new AbortController();
  let focus;
  const { poll, stopped } = watchFile(
    path,
    ({ presence }) => focus = presence?.current_focus,
    controller.signal,
  );
  return {
    async assertEventsArrive() {
      const writeFocus = (text) => writeAtomically(Deno.realPathSync(path), createPresence(text));
      Deno.writeTextFileSync(path, JSON.stringify(createPresence("polled")));
      await waitUntil(() => (poll(), focus === "polled"));
      // A restart is asynchronous, so repeat each write. A read that the last poll scheduled explains only one.
      for (const text of ["first event", "second event"]) {
        await waitUntil(() => focus === text || (writeFocus(text), delay(20)), text, 10_000);
      }
    },
    [Symbol.asyncDispose]: () => (controller.abort(), stopped),
  };
}

/** Each function changes what `<root>/current/state/presence.json` resolves to. `current` is a symlink to `parent`. */
const REPLACEMENTS = {
  "its directory is deleted and recreated": ({ directory }) => recreateDirectory(directory),
  "its directory is recreated with 2,000 other files in it": ({ directory }) => {
    for (let index = 0; index < 2000; index++) Deno.writeTextFileSync(`${directory}/${index}`, "");
    recreateDirectory(directory);
  },
  "its directory is recreated while a process holds it open": ({ directory, stack }) => {
    stack.use(Deno.openSync(directory));
    recreateDirectory(directory);
  },
  "its directory is renamed and replaced": ({ directory, unusedPath }) => {
    Deno.renameSync(directory, unusedPath);
    Deno.mkdirSync(directory);
  },
  "its directory is renamed and renamed back": ({ directory, unusedPath }) => {
    Deno.renameSync(directory, unusedPath);
    Deno.renameSync(unusedPath, directory);
  },
  "an ancestor is renamed and replaced": ({ root, directory, unusedPath }) => {
    Deno.renameSync(Deno.realPathSync(`${root}/current`), unusedPath);
    Deno.mkdirSync(`${root}/parent`);
    Deno.mkdirSync(directory);
  },
  "a directory symlink gets a new target": ({ root, unusedPath }) => {
    Deno.mkdirSync(`${unusedPath}/state`, { recursive: true });
    replaceSymlink(`${root}/current`, unusedPath);
  },
  "the file's symlink gets a target in another directory": ({ directory, unusedPath }) => {
    Deno.mkdirSync(unusedPath);
    replaceSymlink(`${directory}/presence.json`, `${unusedPath}/target.json`);
  },
  "the file's symlink gets a target with another name": ({ directory, round }) =>
    replaceSymlink(`${directory}/presence.json`, `target-${round}.json`),
};

for (const [name, replacePath] of Object.entries(REPLACEMENTS)) {
  Deno.test(`watchFile receives events again after ${name}`, async () => {
    using stack = new DisposableStack();
    const root = stack.use(createTempDirectory()).dir;
    const directory = `${root}/current/state`;
    Deno.mkdirSync(`${root}/parent/state`, { recursive: true });
    Deno.symlinkSync("parent", `${root}/current`);
    await using watcher = startWatcher(`${directory}/presence.json`);
    await watcher.assertEventsArrive();
    for (const round of [1, 2]) {
      replacePath({ root, directory, stack, round, unusedPath: `${root}/unused-${round}` });
      await watcher.assertEventsArrive();
    }
  });
}

Deno.test("watchFile receives events from a directory that is missing at the start", async () => {
  using home = createTempDirectory();
  await using watcher = startWatcher(`${home.dir}/later/presence.json`);
  Deno.mkdirSync(`${home.dir}/later`);
  await watcher.assertEventsArrive();
});

withPrerequisites("linux")("serve restarts a watcher that a FIFO has stalled, and still exits", async () => {
  await using service = await startServiceProcess({ content: createPresence() });
  const client = await service.openFeed();
  for (const focus of ["first", "second", "third"]) {
    createFifo(`${service.dir}/pipe`);
    // The stall raises no event to wait for.
    await delay(300);
    recreateDirectory(service.dir);
    service.writeFile(createPresence(focus));
    await client.waitForFocus(focus);
    await delay(1000);
  }
  assert.equal((await service.stop("SIGTERM")).code, 0);
});

withPrerequisites("linux")("serve survives a replaced directory while it is out of descriptors", async () => {
  const product = ["sh", "-c", 'ulimit -n 128; exec "$@"', "sh", ...PRODUCT_ARGV];
  await using service = await startServiceProcess({ content: createPresence(), args: ["--public"], product });
  const client = await service.openFeed();
  const request = formatRequest("/ws", UPGRADE_HEADERS);
  const sockets = await Promise.all(Array.from({ length: 200 }, () => openTcpSocket(service.port, request)));
  await waitUntil(() => countDescriptors(service.pid) >= 127);
  recreateDirectory(service.dir);
  for (const focus of ["first", "second", "third"]) {
    service.writeFile(createPresence(focus));
    await client.waitForFocus(focus);
  }
  for (const socket of sockets) socket.destroy();
  assert.equal((await service.stop("SIGTERM")).code, 0, service.stderr);
});
