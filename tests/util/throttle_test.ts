// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createThrottle } from "../../lib/util/throttle.ts";
import { installFakeTime } from "../support/fake_time.ts";

/** Requests work of `durationMs` after each of `gapsMs`, on fake time. Returns the times of the requests and runs. */
async function simulateRequests(durationMs, gapsMs) {
  using clock = installFakeTime();
  const [requestTimesMs, runTimesMs] = [[], []];
  const requestRun = createThrottle(() => {
    runTimesMs.push(performance.now());
    return new Promise((resolve) => setTimeout(resolve, durationMs));
  }, clock.signal);
  for (const gapMs of gapsMs) {
    await clock.tickAsync(gapMs);
    requestTimesMs.push(performance.now());
    requestRun();
  }
  await clock.runAllAsync();
  return { requestTimesMs, runTimesMs };
}

Deno.test("createThrottle runs an isolated request synchronously, even after a slow run", async () => {
  const { requestTimesMs, runTimesMs } = await simulateRequests(80, [0, 100, 100, 100]);
  assert.deepEqual(runTimesMs, requestTimesMs);
});

Deno.test("createThrottle limits the runs during a burst, and runs within 20 ms of the last request", async () => {
  const { requestTimesMs, runTimesMs } = await simulateRequests(5, Array(1000).fill(1));
  assert.ok(runTimesMs.length >= 10 && runTimesMs.length <= 15, `${runTimesMs.length} runs`);
  const delayMs = runTimesMs.at(-1) - requestTimesMs.at(-1);
  assert.ok(delayMs >= 0 && delayMs <= 20, `${delayMs} ms`);
});

Deno.test("createThrottle treats the requests that queued behind a blocking run as one burst", async () => {
  using clock = installFakeTime();
  let runCount = 0;
  const requestRun = createThrottle(() => void (runCount++, clock.jump(100)), clock.signal);
  for (let index = 0; index < 50; index++) {
    requestRun();
    await clock.tickAsync(0);
  }
  assert.equal(runCount, 1);
  await clock.tickAsync(10);
  assert.equal(runCount, 2);
});
