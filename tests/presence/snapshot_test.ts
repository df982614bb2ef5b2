// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { parseFileContent } from "../../lib/file/read.ts";
import { parsePresence } from "../../lib/presence/parse.ts";
import { applyParseResult, createInitialState, createSnapshot } from "../../lib/presence/snapshot.ts";
import { encodeContent, example } from "../support/files.ts";

const WRITTEN_AT_MS = Date.parse(example.liveness);

const createClockReading = (ageMs) => ({ wallMs: WRITTEN_AT_MS + ageMs, monotonicMs: ageMs });

function getSnapshot(content, ageMs = 0) {
  const result = parsePresence(encodeContent(content), WRITTEN_AT_MS);
  const state = applyParseResult(createInitialState(300_000), result, createClockReading(0));
  return createSnapshot(state, createClockReading(ageMs));
}

Deno.test("createSnapshot changes the status to away exactly after the stale timeout", () => {
  assert.equal(getSnapshot(example, 300_000).status, "active");
  assert.equal(getSnapshot(example, 300_001).status, "away");
  assert.equal(getSnapshot(example).away_at, "2026-03-18T21:52:12Z");
});

Deno.test("createSnapshot gives idle for a blank focus, and unknown without a presence", () => {
  assert.equal(getSnapshot({ ...example, current_focus: " \n\u00a0" }).status, "idle");
  assert.equal(getSnapshot("{").status, "unknown");
  assert.equal(getSnapshot("{").away_at, null);
});

Deno.test("createSnapshot treats left_at as a sign-off only from 0 to 60 s after liveness", () => {
  const signOffAfter = (offsetMs) => getSnapshot({ ...example, left_at: new Date(WRITTEN_AT_MS + offsetMs) });
  for (const [offsetMs, expected] of [[-1, "active"], [0, "away"], [60_000, "away"], [60_001, "active"]]) {
    assert.equal(signOffAfter(offsetMs).status, expected, `${offsetMs} ms`);
  }
  assert.equal(signOffAfter(1000).away_at, "2026-03-18T21:47:13Z");
  assert.equal(signOffAfter(1000).presence.left_at, "2026-03-18T21:47:13Z");
  for (const left_at of [null, true, "soon", [example.liveness]]) {
    assert.equal(getSnapshot({ ...example, left_at }).status, "active");
  }
});

Deno.test("parseFileContent compares liveness with the time of the write, not of the read", () => {
  const parseWrittenAt = (changedAtMs) =>
    parseFileContent({ kind: "bytes", bytes: encodeContent(example), changedAtMs }, WRITTEN_AT_MS + 1000);
  assert.equal(parseWrittenAt(WRITTEN_AT_MS - 7_200_000).problems[0].code, "future_liveness");
  assert.equal(parseWrittenAt(WRITTEN_AT_MS - 60_000).kind, "valid");
});
