// Renders the feed. Timmy's text is only ever assigned to `textContent`, never parsed as HTML.
import type { View } from "../lib/client/client.ts";
import {
  formatDateTime,
  formatRelativeTime,
  formatSingleLine,
  formatThreadType,
  sanitizeLists,
} from "../lib/client/format.ts";
import { type Access, getLabels, getProblemMessages, getTheme, type Theme } from "../lib/client/labels.ts";
import { setExpanded, updateClampButtons } from "./clamp.ts";
import { getElement, renderList, setAttribute, setText } from "./dom.ts";
import { connectPage } from "./token.ts";

const ICON_DASHES: Record<Theme, string> = {
  home: "none",
  away: "none",
  unknown: "2 5",
  disconnected: "7 5",
};

let relativeTimeTimer: ReturnType<typeof setTimeout> | undefined;
let getServiceTimeMs = Date.now;

/** Sets or clears the time in `parent`. `renderRelativeTimes` writes the text of its `time` element. */
function renderTimestamp(parent: Element, timestamp?: string): void {
  const time = getElement("time", parent);
  setText(getElement(".absolute-time", parent), timestamp ? formatDateTime(timestamp) : "");
  if (timestamp) return setAttribute(time, "datetime", timestamp);
  time.removeAttribute("datetime");
  setText(time, "");
}

/** Updates the text of every `time` element, and schedules itself for the next change. */
function renderRelativeTimes(): void {
  clearTimeout(relativeTimeTimer);
  if (document.hidden) return;
  // The delay has a maximum, because timers do not count a system suspend.
  let delayMs = 10_000;
  for (const time of document.querySelectorAll<HTMLTimeElement>("time[datetime]")) {
    const ageMs = getServiceTimeMs() - Date.parse(time.dateTime);
    // A write that has arrived is not in the future, even if the writer's clock is ahead.
    const { text, validForMs } = formatRelativeTime(time.closest("#liveness") ? Math.max(0, ageMs) : ageMs);
    setText(time, text);
    delayMs = Math.min(delayMs, validForMs);
  }
  relativeTimeTimer = setTimeout(renderRelativeTimes, Math.max(delayMs, 500));
}

function renderIcon(theme: Theme): void {
  const { color } = getComputedStyle(getElement("#indicator"));
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">` +
    `<path d="M3 28l6-4L19 3l4 21 6 4z" fill="${theme === "home" ? color : "none"}" stroke="${color}" ` +
    `stroke-width="3" stroke-linejoin="round" stroke-dasharray="${ICON_DASHES[theme]}"/></svg>`;
  setAttribute(getElement("link[rel=icon]"), "href", `data:image/svg+xml,${encodeURIComponent(svg)}`);
}

function renderLists(view: View): void {
  const { threads, concerns, events } = sanitizeLists(view.snapshot?.presence);
  renderList("#problems", getProblemMessages(view), String, setText);
  renderList("#concerns", concerns, String, (row, concern) => setText(getElement(".text", row), concern));
  renderList("#threads", threads, ({ type, ref }) => `${type} ${ref}`, (row, { type, ref, status }) => {
    setAttribute(row, "class", status);
    setText(getElement(".text", row), ref);
    setText(getElement(".thread-type", row), formatThreadType(type));
    setText(getElement(".thread-status", row), status);
  });
  renderList("#events", events, ({ timestamp, event }) => timestamp + event, (row, { timestamp, event }) => {
    setText(getElement(".text", row), event);
    renderTimestamp(row, timestamp);
  });
}

function renderPage(view: View, access: Access): void {
  const { status = "unknown", presence, raw } = view.snapshot ?? {};
  const theme = getTheme(view);
  const labels = getLabels(view, access);
  const dataset = { status, mood: presence?.mood ?? "", connection: view.connection, theme };
  for (const [name, value] of Object.entries(dataset)) setAttribute(document.body, `data-${name}`, value);
  if (getElement("h1").textContent !== labels.headline) setExpanded(getElement("h1 + button"), false);
  for (const [name, text] of Object.entries(labels)) setText(getElement(`[data-label="${name}"]`), text);
  getElement("h1").classList.toggle("long", labels.headline.length > 110 || labels.headline.includes("\n"));
  const focus = theme === "home" ? ` · ${formatSingleLine(labels.headline, 60)}` : "";
  setText(getElement("title"), `${labels.status}${focus} · Timmy`);
  renderIcon(theme);

  getElement("#owner").hidden = !access.isAccepted;
  getElement("#preview").hidden = !access.isPreview;
  getElement("#liveness").hidden = !presence;
  renderTimestamp(getElement("#liveness"), presence?.liveness);
  getElement("#raw").hidden = !raw;
  setText(getElement("#raw pre"), raw ? JSON.stringify(raw, null, 2) : "");

  renderLists(view);
  renderRelativeTimes();
  updateClampButtons();
}

connectPage((view, getNowMs, access) => {
  getServiceTimeMs = getNowMs;
  renderPage(view, access);
});
document.addEventListener("visibilitychange", renderRelativeTimes);
