// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import axe from "axe-core";
import { schema } from "../../lib/presence/schema.ts";
import { openBrowser, openPage } from "../support/browser.ts";
import { addSignOff, createPresence, example, formatSecondsAgo } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { startServiceProcess } from "../support/service.ts";

const registerTest = withPrerequisites("chromium");

/** Returns a document with `text` in every string field. */
const createFilledPresence = (text, fields = {}) =>
  createPresence(text, {
    active_threads: schema.properties.active_threads.items.properties.status.enum
      .map((status) => ({ type: "pr_review", ref: text, status })),
    recent_events: [{ timestamp: formatSecondsAgo(3), event: text }],
    concerns: [text],
    mood: "focused",
    ...fields,
  });

const getStyle = (page, selector, name) =>
  page.$eval(selector, (node, name) => getComputedStyle(node)[name], name);

/** Takes the page through every state, and calls `inspect` in each one. */
async function visitEveryState(service, page, text, inspect) {
  const states = [
    ["missing", null, /Not home.*No presence file.*timmy-presence update/s],
    ["invalid", [text], /Status unknown.*cannot be used.*expected an object/s],
    ["active", createFilledPresence(text), /Home · feeling focused.*Updated.*blocked/s],
    ["idle", createPresence(" "), /Home\s+Idle/],
    ["problems", createFilledPresence(text, { mood: text }), /Home.*newest write, less.*mood is/s],
    ["version", { version: 2, text }, /another version.*"version": 2/s],
    [
      "away",
      createFilledPresence(text, { liveness: formatSecondsAgo(7300) }),
      /Not home · was feeling.*Last focus.*Last seen 2 hr ago.*clock and time zone/s,
    ],
    ["signed off", addSignOff(createFilledPresence(text)), /Not home.*Signed off/s],
  ];
  for (const [name, content, pattern] of states) {
    if (content) service.writeFile(content);
    await page.waitForText(pattern);
    await inspect(name);
  }
  await service.stop();
  await page.waitForText(/service is out of reach/);
  await inspect("lost");
  assert.deepEqual(page.errors, []);
}

registerTest(
  "the page has distinct labels, titles and icons for its states, and renders markup in any field as text",
  async () => {
    await using service = await startServiceProcess();
    await using browser = await openBrowser();
    const requests = [];
    const page = await openPage(browser, service.link, {
      preparePage: (page) => page.on("request", (request) => requests.push(request.url())),
    });
    const markup = '<img src=x onerror="alert(1)"></title><b>';
    const headsByState = {};
    await visitEveryState(service, page, markup, async (name) => {
      assert.equal(await page.locator("img, b").count(), 0);
      if (name === "active") assert.equal((await page.getText()).split(markup).length - 1, 7);
      headsByState[name] = {
        title: await page.title(),
        icon: await page.getAttribute("link[rel=icon]", "href"),
      };
    });
    const themes = ["active", "away", "version", "lost"].map((name) => headsByState[name]);
    assert.deepEqual(themes.map(({ title }) => title.split(" · ")[0]), [
      "Home",
      "Not home",
      "Status unknown",
      "Out of reach",
    ]);
    assert.equal(new Set(themes.map(({ icon }) => icon)).size, 4);
    assert.deepEqual(requests.filter((url) => !url.startsWith(service.url)), []);
  },
);

for (const colorScheme of ["light", "dark"]) {
  registerTest(`axe finds no violation in any state or mood, in the ${colorScheme} theme`, async () => {
    await using service = await startServiceProcess();
    await using browser = await openBrowser();
    const page = await openPage(browser, service.link, { colorScheme });
    await page.evaluate(axe.source);
    const runAudit = async (name) => {
      const { violations } = await page.evaluate("axe.run()");
      assert.deepEqual(violations.map(({ id, nodes }) => ({ id, html: nodes[0].html })), [], name);
    };
    await visitEveryState(service, page, "Reading a diff", runAudit);
    await using _restarted = await startServiceProcess({ file: service.file, port: service.port });
    for (const mood of schema.properties.mood.enum) {
      service.writeFile(createFilledPresence("Reading a diff", { mood }));
      await page.waitForState({ mood, status: "active" });
      await runAudit(mood);
    }
    assert.equal(
      /^rgb\(2\d\d/.test(await getStyle(page, "body", "backgroundColor")),
      colorScheme === "light",
    );
  });
}

registerTest("the page fits long, emoji and right-to-left text in 320 px in every state", async () => {
  await using service = await startServiceProcess();
  await using browser = await openBrowser();
  const page = await openPage(browser, service.link, { viewport: { width: 320, height: 640 } });
  await visitEveryState(service, page, `مرحبا ${"👩‍🔬".repeat(30)}${"W".repeat(500)}`, async (name) => {
    await page.$$eval("details", (nodes) => nodes.forEach((node) => node.open = true));
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 320, name);
  });
  assert.equal(await getStyle(page, "h1", "direction"), "rtl");
});

registerTest(
  "the page has a colour and a pose for each mood, dims the scene when away, and hides empty sections",
  async () => {
    await using service = await startServiceProcess({ content: createPresence() });
    await using browser = await openBrowser();
    const page = await openPage(browser, service.link, { reducedMotion: "reduce" });
    const [colors, poses] = [new Set(), new Set()];
    for (const mood of [undefined, ...schema.properties.mood.enum]) {
      service.writeFile(createPresence("Working", { mood, concerns: [] }));
      await page.waitForState({ mood: mood ?? "", status: "active", connection: "live" });
      assert.ok((await page.getText()).includes(mood ?? "Working"));
      assert.equal(await page.evaluate("document.getAnimations().length"), 0);
      colors.add(await getStyle(page, ".robe", "fill"));
      poses.add(
        await page.locator(".pose:visible").evaluateAll((nodes) =>
          nodes.map((node) => node.outerHTML).join()
        ),
      );
    }
    assert.equal(colors.size, 7);
    assert.equal(poses.size, 7);
    assert.equal(await page.locator("section:visible, #lists:visible").count(), 0);
    assert.equal(await getStyle(page, "#wizard", "opacity"), "1");
    service.writeFile(example);
    await page.waitForState({ status: "away" });
    assert.ok(await getStyle(page, "#wizard", "opacity") < 0.5);
  },
);

registerTest("the page highlights a blocked thread only while the status is home", async () => {
  await using service = await startServiceProcess({ content: createFilledPresence("text") });
  await using browser = await openBrowser();
  const page = await openPage(browser, service.link);
  const listMutedFlags = async () => {
    const mutedColor = await getStyle(page, ".blocked .thread-type", "color");
    const highlights = [
      await getStyle(page, ".blocked .text", "color"),
      await getStyle(page, ".blocked .thread-status", "backgroundColor"),
    ];
    return highlights.map((color) => color === mutedColor);
  };
  await page.waitForState({ status: "active" });
  assert.deepEqual(await listMutedFlags(), [false, false]);
  service.writeFile(createFilledPresence("text", { liveness: formatSecondsAgo(301) }));
  await page.waitForState({ status: "away" });
  assert.deepEqual(await listMutedFlags(), [true, true]);
});

registerTest("the page keeps an opened timestamp open and focused across an update", async () => {
  await using service = await startServiceProcess({ content: example });
  await using browser = await openBrowser();
  const page = await openPage(browser, service.link, { timezoneId: "UTC", locale: "en-GB" });
  await page.click("#events summary");
  await page.waitForText(/18 Mar 2026, 21:45:00 UTC/);
  service.writeFile({
    ...example,
    liveness: formatSecondsAgo(0),
    recent_events: [{ timestamp: formatSecondsAgo(0), event: "News" }, ...example.recent_events],
  });
  await page.waitForText(/News.*18 Mar 2026, 21:45:00 UTC/s);
  assert.equal(await page.evaluate("document.activeElement.parentElement.open"), true);
});

registerTest("an idle page updates only its relative times, which are outside the live regions", async () => {
  await using service = await startServiceProcess({ content: createFilledPresence("Reading") });
  await using browser = await openBrowser();
  const page = await openPage(browser, service.link);
  await page.waitForState({ status: "active" });
  const changed = await page.evaluate(() =>
    new Promise((resolve) => {
      const targets = [];
      new MutationObserver((records) => {
        targets.push(...records.map(({ target }) => target.localName));
        if (targets.length >= 4) resolve(targets);
      }).observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
    })
  );
  assert.deepEqual([...new Set(changed)], ["time"]);
  assert.equal(await page.locator("[role=status] time").count(), 0);
  assert.match(await page.innerText("#status[role=status]"), /Home/);
});

registerTest("the page loads in under 14 KB from a build, and under 22 KB from source", async () => {
  await using service = await startServiceProcess({ content: example });
  await using browser = await openBrowser();
  const page = await openPage(browser, service.link);
  await page.waitForState({ connection: "live" });
  const sizes = await page.evaluate("performance.getEntries().map((entry) => entry.encodedBodySize ?? 0)");
  const byteCount = sizes.reduce((sum, size) => sum + size);
  assert.ok(
    byteCount > 5000 && byteCount < (Deno.env.has("COMMAND_UNDER_TEST") ? 14_000 : 22_000),
    `${byteCount} bytes`,
  );
});

registerTest(
  "in forced colours the page has a distinct indicator for each theme, and marks a blocked thread",
  async () => {
    await using service = await startServiceProcess();
    await using browser = await openBrowser();
    const page = await openPage(browser, service.link, { forcedColors: "active" });
    const indicators = new Set();
    await visitEveryState(service, page, "text", async (name) => {
      if (!["active", "away", "version", "lost"].includes(name)) return;
      const properties = ["backgroundColor", "borderStyle", "borderRadius"];
      const styles = await Promise.all(properties.map((property) => getStyle(page, "#indicator", property)));
      // A background in the canvas colour is invisible, whatever its alpha.
      indicators.add(styles.join().replace(/rgba?\(255, 255, 255.*?\)/, "canvas"));
      if (name !== "active") return;
      assert.equal(await getStyle(page, ".blocked .thread-status", "borderStyle"), "solid");
      assert.equal(await getStyle(page, ".active .thread-status", "borderStyle"), "none");
    });
    assert.equal(indicators.size, 4);
  },
);
