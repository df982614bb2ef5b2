// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { openBrowser, openPage } from "../support/browser.ts";
import { addSignOff, createPresence, example, formatSecondsAgo } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { installShim, spawnProcess } from "../support/process.ts";
import { startServiceProcess } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

const registerTest = withPrerequisites("chromium");
const startWithToken = (token, options) =>
  startServiceProcess({
    content: createPresence("Secret focus"),
    env: { TIMMY_PRESENCE_TOKEN: token },
    ...options,
  });

const listStoredValues = (page) => page.evaluate("Object.values(localStorage)");

/** Opens the owner's link in a new browser, and waits until the token is accepted. */
async function openOwnerPage(service, options = {}) {
  const browser = await openBrowser();
  const page = await openPage(browser, service.url + service.query, options);
  await page.waitForText(/Secret focus.*Owner’s view/s);
  return Object.assign(page, { [Symbol.asyncDispose]: () => browser.close() });
}

registerTest(
  "the page stores an accepted token and removes it from the URL, and uses it if the URL has an invalid one",
  async () => {
    await using service = await startWithToken("a&b");
    await using browser = await openBrowser();
    const page = await openPage(browser, service.url);
    const assertNavigation = async (query, pattern, expectedQuery) => {
      await page.goto(service.url + query);
      await page.waitForText(pattern);
      assert.equal(page.url(), service.url + expectedQuery);
      assert.doesNotMatch(await page.getText(), /--public/);
    };
    await assertNavigation("", /Access denied.*is private.*timmy-presence link/s, "");
    await assertNavigation(
      "?token=invalid",
      /Access denied.*wrong, or was changed.*timmy-presence link/s,
      "?token=invalid",
    );
    await assertNavigation("?token=a%26b&a=1", /Home.*Secret focus.*Owner’s view/s, "?a=1");
    await assertNavigation("", /Home.*Secret focus.*Owner’s view/s, "");
    await assertNavigation("?token=invalid", /Home.*Secret focus.*Owner’s view/s, "");
    assert.deepEqual(await page.evaluate("({ ...localStorage })"), { "timmy-presence token /": "a&b" });
  },
);

registerTest("the page keeps the token in the URL if storage is blocked", async () => {
  await using service = await startWithToken("valid");
  const preparePage = (page) =>
    page.addInitScript("Storage.prototype.setItem = () => { throw new Error('blocked'); }");
  await using page = await openOwnerPage(service, { preparePage });
  assert.equal(page.url(), service.url + service.query);
  assert.deepEqual(page.errors, []);
});

registerTest("?guest shows the guest view, and neither sends nor erases the stored token", async () => {
  for (
    const [args, pattern] of [[["--share", "mood"], /Home.*Working.*Guest view/s], [
      [],
      /Private\s+Guests see nothing.*--share/s,
    ]]
  ) {
    await using service = await startWithToken("valid", { args });
    await using page = await openOwnerPage(service);
    const sent = [];
    for (const event of ["request", "websocket"]) page.on(event, (request) => sent.push(request.url()));
    await page.click("text=See what guests see");
    await page.waitForText(pattern);
    assert.doesNotMatch(
      await page.getText() + sent,
      /Secret focus|Owner’s view|token=|no longer|Access denied|timmy-presence link/,
    );
    assert.equal(page.url(), `${service.url}?guest`);
    assert.deepEqual(await listStoredValues(page), ["valid"]);
    assert.match(await page.getText(), /is a preview/);
    await page.click("text=Back to the owner’s view");
    await page.waitForText(/Secret focus.*Owner’s view/s);
  }
});

registerTest(
  "the page does not replace a stored token with one that the service has not checked",
  async () => {
    await using service = await startWithToken("valid");
    await using page = await openOwnerPage(service);
    await service.stop();
    await using _open = await startServiceProcess({
      content: createPresence("Open"),
      port: service.port,
      args: ["--public"],
    });
    await page.waitForText(/Home.*Open/s);
    // The current page's probe must not satisfy the next wait.
    await page.goto("about:blank");
    const probed = page.waitForEvent("websocket", (socket) => !socket.url().includes("token"));
    await page.goto(`${service.url}?token=unchecked`);
    const probe = await probed;
    await waitUntil(() => probe.isClosed());
    assert.deepEqual(await listStoredValues(page), ["valid"]);
    assert.doesNotMatch(await page.getText(), /Owner/);
  },
);

registerTest("the page keeps its token after a temporary 403 from a proxy", async () => {
  await using service = await startWithToken("valid");
  await using page = await openOwnerPage(service);
  await page.route(/snapshot.json/, (route) => route.fulfill({ status: 403 }));
  await service.stop();
  await page.waitForText(/Out of reach/);
  await page.unrouteAll();
  await using _restarted = await startWithToken("valid", { port: service.port });
  await page.waitForText(/Home.*Secret focus.*Owner’s view/s);
});

registerTest("with --share, the page explains a rejected token, also after a reload", async () => {
  const args = ["--share", "mood"];
  await using service = await startWithToken("old", { args });
  await using page = await openOwnerPage(service);
  await service.stop();
  await using changed = await startWithToken("new", { args, port: service.port });
  for (const next of [() => page.reload(), () => page.goto(changed.url + changed.query)]) {
    await page.waitForText(/Working.*token no longer works.*timmy-presence link/s);
    await next();
  }
  await page.waitForText(/Secret focus.*Owner’s view/s);
  assert.deepEqual(await listStoredValues(page), ["new"]);
  assert.doesNotMatch(await page.getText(), /no longer/);
});

registerTest("the page removes all private data when its token is rejected", async () => {
  await using service = await startWithToken("old", {
    content: { ...example, ...createPresence("Secret focus") },
  });
  await using browser = await openBrowser();
  const page = await openPage(browser, service.url + service.query);
  await page.waitForText(/Owner’s view/);
  await page.goto(service.url);
  await page.waitForState({ status: "active" });
  await service.stop();
  await using second = await startWithToken("new", { port: service.port });
  await page.waitForText(/wrong, or was changed/);
  assert.doesNotMatch(await page.content(), /Secret focus|#267|brittle|datetime=|data-mood="\w/);
  await second.stop();
  await using _shared = await startWithToken("new", { port: service.port, args: ["--share", "status"] });
  await page.waitForText(/Home.*Working.*Guest view/s);
});

registerTest("the guest view has labels for every state, and no repair hints", async () => {
  await using service = await startServiceProcess({ args: ["--share", "mood"] });
  await using browser = await openBrowser();
  const page = await openPage(browser, service.url);
  const states = [
    [null, /Not home.*workshop is empty/s],
    [[], /Status unknown.*cannot tell/s],
    [createPresence("Secret focus", { mood: "tired", concerns: [7] }), /Home · feeling tired\s+Working/],
    [createPresence(""), /Home\s+Idle/],
    [
      createPresence("Secret focus", { liveness: formatSecondsAgo(7300) }),
      /Not home\s+Timmy was working\s+Last seen 2 hr ago/,
    ],
    [addSignOff(createPresence("")), /Not home\s+Timmy was idle\s+Signed off/],
    [{ version: 2 }, /Status unknown.*cannot tell/s],
  ];
  for (const [content, pattern] of states) {
    if (content) service.writeFile(content);
    await page.waitForText(pattern);
    assert.doesNotMatch(await page.getText(), /Secret focus|file|timmy-presence|wrong|version/);
  }
  assert.deepEqual(page.errors, []);
});

registerTest("?guest removes a token from the URL at once, and neither sends nor stores it", async () => {
  await using service = await startWithToken("valid", { args: ["--share", "mood"] });
  await using browser = await openBrowser();
  const urls = [];
  const preparePage = (page) =>
    ["request", "websocket"].forEach((type) => page.on(type, (request) => urls.push(request.url())));
  const page = await openPage(browser, `${service.url}${service.query}&guest`, { preparePage });
  assert.equal(page.url(), `${service.url}?guest`);
  await page.waitForText(/Guest view/);
  assert.doesNotMatch(urls.slice(1).join() + await page.getText(), /token|preview/);
  assert.deepEqual(await listStoredValues(page), []);
});

for (const args of [[], ["--share", "mood"]]) {
  registerTest(
    `the page keeps its token through a restart with another one, with the options [${args}]`,
    async () => {
      await using service = await startWithToken("usual", { args });
      await using page = await openOwnerPage(service);
      await service.stop();
      await using other = await startWithToken("other", { args, port: service.port });
      await page.waitForText(/wrong, or was changed|no longer works/);
      assert.deepEqual(await listStoredValues(page), ["usual"]);
      await other.stop();
      await using _restarted = await startWithToken("usual", { args, port: service.port });
      await page.waitForText(/Secret focus.*Owner’s view/s);
    },
  );
}

registerTest("a denied tab uses a token that another tab has stored", async () => {
  await using service = await startWithToken("new");
  await using browser = await openBrowser();
  const context = await browser.newContext();
  const preparePage = (page) => page.addInitScript('localStorage["timmy-presence token /"] ??= "old"');
  const deniedPage = await openPage(context, service.url, { preparePage });
  await deniedPage.waitForText(/wrong, or was changed/);
  await openPage(context, service.url + service.query);
  await deniedPage.waitForText(/Secret focus.*Owner’s view/s);
});

registerTest("the link command on a denied page gives a link that works", async () => {
  await using service = await startWithToken("a&b c");
  await using browser = await openBrowser();
  const page = await openPage(browser, service.url);
  await page.waitForText(/Access denied/);
  const [, command] = /“(.*)”/.exec(await page.getText());
  const env = { PATH: installShim(service.dir), TIMMY_PRESENCE_TOKEN: "a&b c" };
  await page.goto((await spawnProcess(["sh", "-c", command], { env }).exited).stdout);
  await page.waitForText(/Secret focus.*Owner’s view/s);
});
