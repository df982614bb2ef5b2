// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { formatRelativeTime, formatSingleLine, sanitizeText } from "../../lib/client/format.ts";
import { getLabels } from "../../lib/client/labels.ts";
import { parsePresence } from "../../lib/presence/parse.ts";
import cases from "../fixtures/cases.json" with { type: "json" };
import { encodeContent, example } from "../support/files.ts";

function getExampleLabels(status, fields, problems = []) {
  return getLabels({
    snapshot: { status, presence: { ...example, ...fields }, problems },
    connection: "live",
  });
}

Deno.test("getLabels calls the presence an older write exactly when parsePresence rejects the file", () => {
  for (const { name, file } of cases) {
    const { kind, problems } = parsePresence(encodeContent(file), Date.parse(example.liveness));
    if (problems.length === 0) continue;
    const { problemsTitle } = getExampleLabels("active", {}, problems);
    assert.equal(/older/.test(problemsTitle), kind !== "valid", name);
  }
});

Deno.test("getLabels formats a mood as a grammatical phrase, in the past tense when away", () => {
  assert.equal(getExampleLabels("active", { mood: "exploring" }).mood, "in an exploring mood");
  assert.equal(getExampleLabels("away", { mood: "idle" }).mood, "was in an idle mood");
});

Deno.test("getLabels gives a blank focus a generic headline and no caption", () => {
  const { caption, headline } = getExampleLabels("away", { current_focus: "" });
  assert.equal(caption, "");
  assert.equal(headline, "Timmy was idle");
});

Deno.test("formatRelativeTime treats less than a minute in the future as just now", () => {
  assert.equal(formatRelativeTime(-49_000).text, "just now");
  assert.equal(formatRelativeTime(-120_000).text, "in 2 min");
  assert.equal(formatRelativeTime(2000).text, "2 sec ago");
});

Deno.test("formatSingleLine truncates at a grapheme boundary", () => {
  assert.equal(formatSingleLine(`x${"👩‍🔬".repeat(5)}`, 8), "x👩‍🔬…");
});

Deno.test("sanitizeText removes ANSI escapes and keeps the text between them", () => {
  assert.equal(
    sanitizeText("\x1b[38;5;196mred\x1b(B\x1b[m \x1b]8;;https://a\x1b\\link\x1b]8;;\x07 [31m\x00"),
    "red link [31m",
  );
});
