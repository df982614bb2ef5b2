// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createBroker } from "../support/broker.ts";
import { openBrowser, openPage } from "../support/browser.ts";
import { createPresence, formatSecondsAgo } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { startServiceProcess } from "../support/service.ts";
import { serveTestPage } from "../support/site.ts";

const registerTest = withPrerequisites("chromium");

for (const [name, signal] of [["killed", "SIGKILL"], ["paused", "SIGSTOP"]]) {
  registerTest(
    `the page shows a ${name} service as out of reach throughout the outage, and then reconnects`,
    async () => {
      await using service = await startServiceProcess();
      await using browser = await openBrowser();
      const page = await openPage(browser, service.link, { preparePage: (page) => page.clock.install() });
      await page.waitForState({ connection: "live" });
      service.writeFile(createPresence("Before", { liveness: formatSecondsAgo(280) }));
      await page.waitForState({ status: "active" });
      service.signal(signal);
      service.writeFile(createPresence("After"));
      for (const elapsedMs of [24_000, 600_000]) {
        await page.clock.fastForward(elapsedMs);
        await page.waitForState({ connection: "lost", status: "unknown" });
        assert.match(await page.getText(), /Out of reach.*Last focus\s+Before/s);
        assert.doesNotMatch(await page.getText(), /Not home|Home/);
      }
      await service.stop();
      await using _restarted = await startServiceProcess({ file: service.file, port: service.port });
      await page.waitForState({ connection: "live", status: "active" });
      assert.doesNotMatch(await page.getText(), /out of reach|Before/);
    },
  );
}

registerTest(
  "the page checks its connection on an offline event, and stays live if the service is reachable",
  async () => {
    await using service = await startServiceProcess({ content: createPresence() });
    await using browser = await openBrowser();
    const page = await openPage(browser, service.link);
    await page.waitForState({ connection: "live" });
    const reopened = page.waitForEvent("websocket").then((socket) => socket.waitForEvent("framereceived"));
    await page.evaluate(() => dispatchEvent(new Event("offline")));
    await reopened;
    await page.waitForState({ connection: "live", status: "active" });
    await page.context().setOffline(true);
    await page.waitForState({ connection: "lost", status: "unknown" });
    await page.context().setOffline(false);
    await page.waitForState({ connection: "live", status: "active" });
  },
);

registerTest("the page shows the right age when the browser's clock is off by an hour", async () => {
  await using service = await startServiceProcess({
    content: createPresence("Here", { liveness: formatSecondsAgo(125) }),
  });
  await using browser = await openBrowser();
  for (const offsetMs of [3_600_000, -3_600_000]) {
    const preparePage = (page) => page.clock.install({ time: Date.now() + offsetMs });
    const page = await openPage(browser, service.link, { preparePage });
    await page.waitForState({ status: "active" });
    assert.match(await page.getText(), /Updated 2 min ago/);
  }
});

registerTest("the page polls while the WebSocket is rejected, and returns to it afterwards", async () => {
  await using service = await startServiceProcess({
    content: createPresence(),
    args: ["--max-viewers", "1"],
  });
  const otherClient = await service.openFeed();
  await using browser = await openBrowser();
  const page = await openPage(browser, service.link);
  await page.waitForState({ connection: "polling", status: "active" });
  service.writeFile(createPresence("Polled", { mood: "tired" }));
  await page.waitForState({ connection: "polling", mood: "tired" });
  otherClient.socket.close();
  await page.waitForState({ connection: "live" });
});

withPrerequisites("chromium", "nats-server")(
  "a replica's page shows the owner and guests that the publisher is lost, with the last liveness",
  async () => {
    await using broker = createBroker();
    await using replica = await startServiceProcess({ args: ["--from", broker.url, "--share", "focus"] });
    await using browser = await openBrowser();
    const [owner, guest] = [await openPage(browser, replica.link), await openPage(browser, replica.url)];
    await owner.waitForText(/No contact with Timmy’s machine.*broker/s);
    await broker.start();
    await owner.waitForText(/Status unknown.*nothing is published.*--publish/s);
    await using publisher = await startServiceProcess({
      content: createPresence("Relayed", { liveness: formatSecondsAgo(125) }),
      args: ["--publish", broker.url],
    });
    for (const page of [owner, guest]) await page.waitForState({ status: "active" });
    await publisher.stop();
    for (const page of [owner, guest]) {
      await page.waitForState({ connection: "live", status: "unknown", theme: "disconnected" });
      assert.match(
        await page.getText(),
        /No contact with Timmy’s machine.*Last focus\s+Relayed\s+Last seen 2 min ago/s,
      );
    }
    assert.doesNotMatch(await guest.getText(), /broker|--publish/);
  },
);

registerTest("a page on another origin imports the client, and detects a rejected token", async () => {
  await using service = await startServiceProcess({
    content: createPresence(),
    env: { TIMMY_PRESENCE_TOKEN: "valid" },
  });
  await using site = serveTestPage(`<body><script type="module">
    import { connect } from "${service.url}client.js";
    connect("${service.url.slice(0, -1)}", ({ snapshot, connection }) => {
      Object.assign(document.body.dataset, { connection, status: snapshot?.status ?? "none" });
    }, { token: location.search.slice(1) });
  </script>`);
  await using browser = await openBrowser();
  await (await openPage(browser, `${site.url}?valid`)).waitForState({ connection: "live", status: "active" });
  await (await openPage(browser, `${site.url}?invalid`)).waitForState({
    connection: "denied",
    status: "none",
  });
});
