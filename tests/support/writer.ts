// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { EMPTY_REGISTRY } from "../../lib/writer/run_registry.ts";
import { applyAction } from "../../lib/writer/transition.ts";
import { example, formatSecondsAgo, readJson } from "./files.ts";
import { runCli } from "./process.ts";

export const SILENT_SUCCESS = { code: 0, stdout: "", stderr: "" };

export const createRecentExample = (fields) => ({ ...example, liveness: formatSecondsAgo(1), ...fields });

export const runUpdate = (file, args = [], options = {}) =>
  runCli(["update", "--file", file, ...args], options);

export function assertIsFresh(file) {
  assert.ok(Date.now() - Date.parse(readJson(file).liveness) < 30_000);
}

/** Asserts that `update` exits with `expectedCode`, prints one line that matches `cause`, and leaves `file` unchanged. */
export async function assertUpdateFails(file, expectedCode, cause, args, options) {
  const originalBytes = Deno.readFileSync(file);
  const { code, stderr } = await runUpdate(file, args, options);
  assert.equal(code, expectedCode, stderr);
  assert.match(stderr, /^timmy-presence: nothing was written: .*\n$/);
  assert.match(stderr, cause);
  assert.deepEqual(Deno.readFileSync(file), originalBytes);
}

export const decodeJson = (bytes) => JSON.parse(new TextDecoder().decode(bytes));

/** Applies `updates` to `document` as one write with no live run. The result's `file` is the new content, parsed. */
export function applyReports(
  document,
  updates,
  nowMs,
  { changedAtMs = Infinity, staleTimeoutMs = 300_000 } = {},
) {
  const action = { kind: "report", updates };
  const transition = applyAction({ document, changedAtMs }, EMPTY_REGISTRY, action, {
    nowMs,
    staleTimeoutMs,
  });
  return { ...transition, file: transition.bytes && decodeJson(transition.bytes) };
}

export const createThread = (type, status, ref) => ({ type, ref, status });

export const listEvents = ({ recent_events = [] }) => recent_events.map(({ event }) => event);
