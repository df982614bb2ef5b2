// Scenarios for features that the peers do not have.
import assert from "node:assert/strict";
import { createBroker } from "../../../tests/support/broker.ts";
import { openBrowser } from "../../../tests/support/browser.ts";
import { DOCUMENTS, runWorkload, type Scenarios, startServer } from "../harness.ts";
import type { Target } from "../load_generator.ts";
import { getMedian, printHeader, printRow } from "../measure.ts";

const PAGE_LOAD_COUNT = 9;

/** Runs in the page. `firstStatusMs` resolves after the first paint that follows a change of `data-status`. */
const FIRST_STATUS_SCRIPT = `globalThis.firstStatusMs = new Promise((resolve) =>
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))))
    .observe(document, { subtree: true, attributeFilter: ["data-status"] }))`;

/** Returns the median time from a rename until the last client has received it. */
async function measureLatencyMs(target: Target, clientCount: number, guestCount = 0): Promise<number> {
  const options = { clientCount, guestCount, warmUpCount: 20, writeCount: 80, intervalMs: 70 };
  const { latenciesMs, lostCount } = await runWorkload(target, "measureFanOut", options);
  assert.equal(lostCount, 0, `${lostCount} writes were not delivered`);
  return getMedian(latenciesMs);
}

async function measureGuests(): Promise<void> {
  printHeader("rename to 100 clients", "all owners (ms)", "50 guests (ms)");
  for (const [size, content] of Object.entries(DOCUMENTS)) {
    await using privateServer = await startServer({ content });
    await using sharedServer = await startServer({ content, args: ["--share", "focus,events"] });
    printRow(size, await measureLatencyMs(privateServer, 100), await measureLatencyMs(sharedServer, 100, 50));
  }
}

async function measureRelay(): Promise<void> {
  printHeader("rename to one client", "on the publisher (ms)", "on a replica (ms)");
  for (const [size, content] of Object.entries(DOCUMENTS)) {
    await using broker = await createBroker().start();
    await using publisher = await startServer({ content, args: ["--publish", broker.url] });
    await using replica = await startServer({ args: ["--from", broker.url] });
    const publisherMs = await measureLatencyMs(publisher, 1);
    printRow(size, publisherMs, await measureLatencyMs({ ...replica, file: publisher.file }, 1));
  }
}

async function measurePageLoad(): Promise<void> {
  printHeader("page", "navigation to first status (ms)", "first load (KB transferred)", "reload (KB)");
  await using browser = await openBrowser();
  for (const [size, content] of Object.entries(DOCUMENTS)) {
    await using server = await startServer({ content });
    const firstStatusMs: number[] = [];
    const firstLoadKb: number[] = [];
    const reloadKb: number[] = [];
    for (let index = 0; index < PAGE_LOAD_COUNT; index++) {
      await using page = await browser.newPage();
      const session = await page.context().newCDPSession(page);
      await session.send("Network.enable");
      let transferredKb = 0;
      session.on("Network.loadingFinished", (event) => transferredKb += event.encodedDataLength / 1000);
      await page.addInitScript(FIRST_STATUS_SCRIPT);
      await page.goto(server.link);
      firstStatusMs.push(await page.evaluate("firstStatusMs"));
      firstLoadKb.push(transferredKb);
      transferredKb = 0;
      await page.reload();
      await page.evaluate("firstStatusMs");
      reloadKb.push(transferredKb);
    }
    printRow(size, getMedian(firstStatusMs), getMedian(firstLoadKb), getMedian(reloadKb));
  }
}

export const SCENARIOS: Scenarios = { guests: measureGuests, relay: measureRelay, page: measurePageLoad };
