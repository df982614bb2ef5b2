// @ts-nocheck: tests are untyped
import { chromium } from "playwright-core";
import { findExecutable } from "./prerequisites.ts";
import { waitUntil } from "./wait.ts";

/** Launches Chromium. Use it with `await using`. */
export function openBrowser() {
  return chromium.launch({
    executablePath: findExecutable("chromium"),
    args: ["--disable-gpu", "--disable-quic"],
  });
}

/** Opens `url` in a new context, after calling `preparePage`. `page.errors` collects exceptions and CSP violations. */
export async function openPage(browser, url, { preparePage = undefined, ...options } = {}) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(30_000);
  page.errors = [];
  page.on("pageerror", (error) => page.errors.push(error.message));
  page.on(
    "console",
    (message) => /Content.Security.Policy/i.test(message.text()) && page.errors.push(message.text()),
  );
  page.waitForState = (dataset) =>
    page.waitForSelector(
      `body${Object.entries(dataset).map(([name, value]) => `[data-${name}="${value}"]`).join("")}`,
    );
  page.getText = () => page.innerText("main");
  page.waitForText = (pattern) =>
    waitUntil(async () => pattern.test(await page.getText()), `the page text to match ${pattern}`);
  await preparePage?.(page);
  await page.goto(url);
  return page;
}
