// @ts-nocheck: tests are untyped
import { once } from "node:events";
import { WebSocket } from "ws";
import { COUNT_CLAMP_BUTTONS, createPresenceWithGradedEvents, OPEN_TIMESTAMPS } from "../support/clamp.ts";
import { addSignOff, createPresence, createTempDirectory } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { spawnProcess } from "../support/process.ts";
import { startServiceProcess } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

/** Opens a Firefox ESR tab through WebDriver BiDi, since Playwright needs its own build. Use it with `await using`. */
async function openFirefox() {
  await using stack = new AsyncDisposableStack();
  const { dir } = stack.use(createTempDirectory());
  const firefox = spawnProcess([
    "firefox-esr",
    "--headless",
    "--profile",
    dir,
    "--remote-debugging-port",
    "0",
  ], {
    env: { HOME: dir },
  });
  stack.defer(() => firefox.stop("SIGTERM"));
  const address = await waitUntil(() => /ws:\S+/.exec(firefox.stderr)?.[0], () => firefox.stderr, 60_000);
  const socket = new WebSocket(`${address}/session`).on("error", () => {});
  await once(socket, "open");
  const sendCommand = async (method, params) => {
    socket.send(JSON.stringify({ id: 1, method, params }));
    return JSON.parse((await once(socket, "message"))[0]).result;
  };
  await sendCommand("session.new", { capabilities: {} });
  const { context } = await sendCommand("browsingContext.create", { type: "tab" });
  const evaluateScript = async (expression) =>
    (await sendCommand("script.evaluate", { expression, target: { context }, awaitPromise: false }))?.result
      ?.value;
  const getText = () => evaluateScript("document.body.dataset.connection + document.body.innerText");
  return Object.assign(stack.move(), {
    evaluateScript,
    goto: (url) => sendCommand("browsingContext.navigate", { context, url, wait: "complete" }),
    waitForText: (pattern) =>
      waitUntil(async () => pattern.test(await getText()), `the Firefox text to match ${pattern}`),
  });
}

withPrerequisites("firefox-esr")(
  "in Firefox the page connects, stores its token, and detects an outage",
  async () => {
    await using service = await startServiceProcess({
      content: createPresence("one\ntwo", { mood: "tired" }),
    });
    await using tab = await openFirefox();
    for (const url of [service.link, service.url]) {
      await tab.goto(url);
      await tab.waitForText(/^live.*Home · feeling tired\s+one\ntwo.*Owner’s view/s);
    }
    service.writeFile(addSignOff(createPresence()));
    await tab.waitForText(/Not home.*Signed off/s);
    await service.stop();
    await tab.waitForText(/^lost.*Out of reach/s);
  },
);

withPrerequisites("firefox-esr")(
  "in Firefox the page shows Show all when a layout change clamps a text",
  async () => {
    await using service = await startServiceProcess({ content: createPresenceWithGradedEvents() });
    await using tab = await openFirefox();
    await tab.goto(service.link);
    await tab.waitForText(/Owner’s view/);
    const initialCount = await tab.evaluateScript(COUNT_CLAMP_BUTTONS);
    await tab.evaluateScript(OPEN_TIMESTAMPS);
    await waitUntil(async () => await tab.evaluateScript(COUNT_CLAMP_BUTTONS) > Math.max(initialCount, 0));
  },
);
