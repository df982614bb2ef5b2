// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { dirname } from "node:path";
import { openBrowser, openPage } from "../support/browser.ts";
import { COUNT_CLAMP_BUTTONS, createPresenceWithGradedEvents, OPEN_TIMESTAMPS } from "../support/clamp.ts";
import { createPresence, createTempDirectory, formatSecondsAgo } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { createHomeEnv, installShim, ROOT, spawnProcess } from "../support/process.ts";
import { startServiceProcess } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

const registerTest = withPrerequisites("chromium");

async function openLivePage(content, options = {}) {
  await using stack = new AsyncDisposableStack();
  const service = stack.use(await startServiceProcess({ content }));
  const page = await openPage(stack.use(await openBrowser()), service.link, options);
  await page.waitForState({ connection: "live" });
  return Object.assign(stack.move(), { service, page });
}

const createIssue = (ref, status = "active") => ({ type: "issue", ref, status });

for (const origin of ["a clone", "an install"]) {
  registerTest(
    `the page shows a working command for a missing file, when the service runs from ${origin}`,
    async () => {
      using home = createTempDirectory();
      const PATH = origin === "a clone"
        ? `${dirname(Deno.execPath())}:${Deno.env.get("PATH")}`
        : installShim(home.dir);
      const user = { cwd: ROOT, env: { ...await createHomeEnv(home.dir), PATH } };
      const product = origin === "a clone"
        ? [Deno.execPath(), "task", "--quiet", "start"]
        : [`${home.dir}/timmy-presence`];
      // `deno task` passes SIGTERM on to the service, which it could not do with SIGKILL.
      await using service = await startServiceProcess({ ...user, product, file: "~/.timmy/presence.json" });
      await using _stop = { [Symbol.asyncDispose]: () => service.stop("SIGTERM") };
      await using browser = await openBrowser();
      const page = await openPage(browser, service.link);
      await page.waitForText(/No presence file/);
      assert.equal((await spawnProcess(["sh", "-c", await page.innerText("code")], user).exited).code, 0);
      await page.waitForState({ status: "active" });
      Deno.removeSync(`${home.dir}/.timmy/presence.json`);
      await page.waitForText(/No presence file/);
      assert.doesNotMatch(await page.getText(), /yet/);
    },
  );
}

registerTest(
  "with --file the page shows no path, and refers to a start-up line that has a working command",
  async () => {
    await using fixture = await openLivePage(undefined);
    const { page, service } = fixture;
    assert.match(await page.getText(), /start-up lines.*--file/);
    assert.ok(!JSON.stringify(await service.fetchSnapshot()).includes("/tmp"));
    await spawnProcess(["sh", "-c", /To write it, run: (.*)/.exec(service.stdout)[1]]).exited;
    await page.waitForState({ status: "active" });
  },
);

registerTest(
  "the page distinguishes a partly invalid write from a rejected one, and lists each problem",
  async () => {
    const recent_events = Array(20).fill({ timestamp: "2026-03-18T21:00:00", event: "x" });
    await using fixture = await openLivePage(
      createPresence("First", { recent_events, concerns: [..."abcdef"] }),
    );
    const { page, service } = fixture;
    assert.match(await page.getText(), /newest write, less.*20 occurrences.*concerns has 6 items/s);
    assert.equal(await page.locator("#problems li").count(), 2);
    service.writeFile(createPresence("Second", { liveness: "2026-03-18T21:00:00", concerns: [..."abcdef"] }));
    await page.waitForText(/First.*this is an older one/s);
    assert.doesNotMatch(await page.getText(), /kept|Second/);
  },
);

registerTest("the page keeps line breaks and removes ANSI escapes in every field", async () => {
  const text = "\x1b[31mDo not merge\x1b[0m\r\nDeploy on Friday";
  const fields = {
    active_threads: [createIssue(text)],
    concerns: [text],
    recent_events: [{ timestamp: formatSecondsAgo(0), event: text }],
  };
  await using fixture = await openLivePage(createPresence(text, fields));
  const { page, service } = fixture;
  assert.equal((await page.getText()).split("Do not merge\nDeploy on Friday").length - 1, 4);
  assert.equal(await page.title(), "Home · Do not merge ⏎ Deploy on Friday · Timmy");
  assert.doesNotMatch(await page.getText(), /\[31m/);
  assert.equal((await service.fetchSnapshot()).presence.current_focus, text);
});

registerTest("the page keeps a selection when its row is resent, moves or changes status", async () => {
  await using fixture = await openLivePage(
    createPresence("0", { active_threads: [createIssue("a"), createIssue("b")], concerns: ["c", "d"] }),
  );
  const { page, service } = fixture;
  const steps = [
    ["#threads li:last-child .text", "b", {
      active_threads: [createIssue("b", "blocked"), createIssue("a")],
      concerns: ["c", "d"],
    }],
    ["#concerns li:last-child", "d", { concerns: ["d", "new", "c"] }],
  ];
  for (const [selector, text, fields] of steps) {
    await page.$eval(selector, (node) => getSelection().selectAllChildren(node));
    service.writeFile(createPresence(`moved ${text}`, fields));
    await page.waitForText(new RegExp(`moved ${text}`));
    assert.equal(await page.evaluate("String(getSelection())"), text);
  }
  assert.deepEqual(await page.locator("#concerns li").allInnerTexts(), ["d", "new", "c"]);
});

registerTest(
  "the page puts a thread's status near its text, has one colour for Home, and shows problems first on a phone",
  async () => {
    await using fixture = await openLivePage(
      createPresence("x", { mood: "focused", active_threads: [createIssue("a")] }),
      {
        viewport: { width: 1440, height: 900 },
      },
    );
    const { page, service } = fixture;
    const getBox = (selector) => page.locator(selector).boundingBox();
    assert.ok((await getBox(".thread-status")).x - (await getBox("#threads .text")).x < 500);
    const getStatusColor = () => page.$eval("#status", (node) => getComputedStyle(node).color);
    const focused = await getStatusColor();
    await page.setViewportSize({ width: 320, height: 568 });
    service.writeFile(createPresence("A long focus. ".repeat(40), { mood: "excited", concerns: [7] }));
    await page.waitForState({ mood: "excited" });
    const warning = await getBox("#problems h2");
    assert.equal(await getStatusColor(), focused);
    assert.ok(warning.y + warning.height < 568);
  },
);

registerTest(
  "the page clamps long text, expands it by keyboard, and keeps the liveness in a phone's first screen",
  async () => {
    const long = "A long thought that goes on. ".repeat(350);
    const event = { timestamp: formatSecondsAgo(5), event: long };
    const fields = {
      mood: "tired",
      recent_events: [event],
      concerns: [long, "short"],
      active_threads: [createIssue(long)],
    };
    await using fixture = await openLivePage(createPresence(long.slice(0, 3000), fields), {
      viewport: { width: 320, height: 568 },
    });
    const { page, service } = fixture;
    const getPageHeight = () => page.evaluate("document.documentElement.scrollHeight");
    const age = await page.locator("#liveness").boundingBox();
    assert.ok(await getPageHeight() < 1600);
    assert.ok(age.y + age.height < 568);
    assert.equal(await page.locator("button:visible").count(), 4);

    for (const selector of ["h1 + button", "#events button"]) await page.press(selector, "Enter");
    service.writeFile(
      createPresence(long.slice(0, 3000), {
        ...fields,
        recent_events: [{ timestamp: formatSecondsAgo(0), event: "News" }, event],
      }),
    );
    await page.waitForText(/News/);
    for (const selector of ["h1", "#events li:last-child .text"]) {
      assert.ok(await page.$eval(selector, (node) => node.clientHeight > 2000), selector);
    }
    assert.equal(await page.evaluate("document.activeElement.textContent"), "Show less");
    await page.keyboard.press("Space");
    service.writeFile(createPresence("Short", fields));
    await page.waitForText(/Short/);
    assert.ok(await getPageHeight() < 1600);
    assert.equal(await page.isVisible("h1 + button"), false);
  },
);

registerTest("the page gives each line its own text direction, and keeps indentation", async () => {
  await using fixture = await openLivePage(
    createPresence("x", { concerns: ["\n  one\ntwo\n\tthree\nمرحبا"] }),
  );
  const { page } = fixture;
  const leftOffsets = await page.$eval(
    "#concerns .text",
    (node) =>
      ["one", "two", "three", "مرحبا"].map((word) => {
        const range = new Range();
        range.setStart(node.firstChild, node.textContent.indexOf(word));
        range.setEnd(node.firstChild, range.startOffset + word.length);
        return range.getBoundingClientRect().left - node.getBoundingClientRect().left;
      }),
  );
  const [indented, unindented, tabbed, rightToLeft] = leftOffsets;
  assert.ok(indented > 0);
  assert.equal(unindented, 0);
  assert.ok(tabbed > indented);
  assert.ok(rightToLeft > 300);
});

registerTest("the page omits an item that is blank without its ANSI escapes", async () => {
  const texts = ["\x1b[0m", "shown", " \x1b[31m\u200b\n"];
  const recent_events = texts.map((event) => ({ timestamp: formatSecondsAgo(0), event }));
  await using fixture = await openLivePage(
    createPresence("x", {
      concerns: texts,
      active_threads: texts.map((ref) => createIssue(ref)),
      recent_events,
    }),
  );
  const { page } = fixture;
  assert.deepEqual(await page.locator("li .text").allInnerTexts(), ["shown", "shown", "shown"]);
});

registerTest("the page keeps exactly a triple-clicked row selected, whichever row moves", async () => {
  const concerns = ["C3", "C2", "C1"];
  await using fixture = await openLivePage(createPresence("x", { concerns }));
  const { page, service } = fixture;
  for (const [clicked, moved] of concerns.flatMap((a) => concerns.map((b) => [a, b]))) {
    for (
      const [focus, list] of [["before", concerns], ["after", [
        moved,
        ...concerns.filter((concern) => concern !== moved),
      ]]]
    ) {
      service.writeFile(createPresence(focus, { concerns: list }));
      await page.waitForText(new RegExp(focus));
      if (focus === "before") await page.click(`text=${clicked}`, { clickCount: 3 });
      assert.equal(
        await page.evaluate("String(getSelection()).trim()"),
        clicked,
        `${clicked}, ${focus} ${moved} moved`,
      );
    }
  }
});

registerTest("the page shows Show all when a layout change clamps a text", async () => {
  await using fixture = await openLivePage(createPresenceWithGradedEvents(), {
    viewport: { width: 1440, height: 900 },
  });
  const { page } = fixture;
  const initialCount = await page.evaluate(COUNT_CLAMP_BUTTONS);
  assert.ok(initialCount > 0);
  await page.evaluate(OPEN_TIMESTAMPS);
  await waitUntil(async () => await page.evaluate(COUNT_CLAMP_BUTTONS) > initialCount);
  assert.deepEqual(page.errors, []);
});

registerTest("the page collapses an expanded focus when the focus changes", async () => {
  const long = "A long thought that goes on. ".repeat(100);
  await using fixture = await openLivePage(createPresence(long));
  const { page, service } = fixture;
  await page.click("h1 + button");
  service.writeFile(createPresence(`Next. ${long}`));
  await page.waitForText(/Next/);
  assert.equal(await page.innerText("h1 + button"), "Show all");
});

registerTest("the page hides the separator when the mood wraps to its own line", async () => {
  await using fixture = await openLivePage(
    createPresence("x", { mood: "exploring", liveness: formatSecondsAgo(999) }),
  );
  const { page } = fixture;
  for (const [width, isExpectedVisible] of [[1440, true], [320, false]]) {
    await page.setViewportSize({ width, height: 900 });
    const { x, y, height } = await page.locator("#separator").boundingBox();
    const hitId = await page.evaluate(([x, y]) => document.elementFromPoint(x, y)?.id, [
      x + 2,
      y + height / 2,
    ]);
    assert.equal(hitId === "separator", isExpectedVisible, `${width} px`);
  }
});

registerTest("the page warns the owner, but no guest, of an unknown key that resembles a field", async () => {
  const content = createPresence("x", { threads: [createIssue("a")] });
  await using service = await startServiceProcess({ content, args: ["--share", "focus,threads"] });
  await using browser = await openBrowser();
  await (await openPage(browser, service.link)).waitForText(/"threads".*did you mean active_threads/);
  const guestPage = await openPage(browser, service.url);
  await guestPage.waitForText(/Guest view/);
  assert.doesNotMatch(await guestPage.getText(), /threads/);
});
