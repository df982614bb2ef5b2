// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createLogger, createSnapshotLogger } from "../../lib/service/logger.ts";
import { installFakeTime } from "../support/fake_time.ts";

function createTestLogger(clock) {
  const lines = [];
  const logSnapshot = createSnapshotLogger(
    createLogger((batch) => lines.push(...batch), clock.signal),
    "file",
  );
  function logStatus(status, ...problems) {
    logSnapshot({ status, problems });
    return clock.tickAsync(10);
  }
  return { lines, logStatus };
}

const createProblem = (index) => ({
  code: "invalid",
  path: `/concerns/${index}`,
  message: `concerns[${index}] is ${index}`,
});

Deno.test("createSnapshotLogger logs a recurring problem once", async () => {
  using clock = installFakeTime();
  const { lines, logStatus } = createTestLogger(clock);
  for (let index = 0; index < 20; index++) await logStatus("active", createProblem(index));
  assert.equal(lines.length, 2, lines.join("\n"));
});

Deno.test("createLogger rate-limits a flapping problem, and then logs the current status", async () => {
  using clock = installFakeTime();
  const { lines, logStatus } = createTestLogger(clock);
  for (let index = 0; index < 100; index++) {
    await logStatus("active", ...(index % 2 ? [] : [createProblem(index)]));
  }
  await logStatus("idle");
  assert.equal(lines.length, 31);
  await clock.tickAsync(60_000);
  assert.match(lines.slice(31).join(), /status: idle/);
});
