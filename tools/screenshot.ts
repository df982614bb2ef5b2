// `deno task screenshot` renders the README's image: the status page in the active and away states, side by side.
import { openBrowser } from "../tests/support/browser.ts";
import { createPresence, formatSecondsAgo } from "../tests/support/files.ts";
import { startServer } from "./bench/harness.ts";

const VIEWPORT = { width: 820, height: 640 };
const GAP_PX = 8;

function createSamplePresence(ageSeconds: number): object {
  return createPresence("Reviewing the stream adapter for webhooks", {
    liveness: formatSecondsAgo(ageSeconds),
    mood: "focused",
    active_threads: [
      { type: "pr_review", ref: "stream adapter", status: "active" },
      { type: "issue", ref: "flaky sensory test", status: "blocked" },
    ],
    concerns: ["The reconnection logic feels brittle"],
    recent_events: [{ timestamp: formatSecondsAgo(ageSeconds + 130), event: "Opened the review" }],
  });
}

await using browser = await openBrowser();
const imageTags: string[] = [];
for (const [status, ageSeconds] of [["active", 12], ["away", 7300]] as const) {
  await using server = await startServer({ content: createSamplePresence(ageSeconds) });
  const page = await browser.newPage({ viewport: VIEWPORT, colorScheme: "dark", reducedMotion: "reduce" });
  await page.goto(server.link);
  await page.waitForSelector(`body[data-status=${status}]`);
  imageTags.push(`<img src="data:image/png;base64,${(await page.screenshot()).toString("base64")}">`);
}
const compositePage = await browser.newPage({
  viewport: { ...VIEWPORT, width: VIEWPORT.width * 2 + GAP_PX },
});
await compositePage.setContent(
  `<body style="margin: 0; display: flex; gap: ${GAP_PX}px">${imageTags.join("")}`,
);
await compositePage.screenshot({ path: "docs/home-and-away.png", omitBackground: true });
