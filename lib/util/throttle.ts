import { runOnAbort } from "./timers.ts";

/** During a burst, the cooldown after a run is its duration times this factor. */
const COOLDOWN_FACTOR = 16;
const MAX_COOLDOWN_MS = 400;
/** This much cooldown is carried forward, so that the several events of one in-place write run without delay. */
const DEFERRED_COOLDOWN_MS = 10;
/** After this time without a request or a run, the burst is over and the cooldown ends early. */
const IDLE_TIMEOUT_MS = 10;

/**
 * Returns a function that requests a run of `work`, for work in which only the newest state matters.
 * - An isolated request runs it synchronously.
 * - During a burst of requests, each run is followed by a cooldown in proportion to its duration.
 * - Runs never overlap, and there is always one after the last request.
 */
export function createThrottle(work: () => unknown, signal: AbortSignal): () => void {
  let cooldownEndMs = 0;
  /** The last request or end of a run. Requests that queued up behind a slow run belong to its burst. */
  let activeAtMs = -Infinity;
  let isRequested = false;
  let isRunning = false;
  let timer: ReturnType<typeof setTimeout> | undefined;

  async function runWork(): Promise<void> {
    isRequested = false;
    isRunning = true;
    const startMs = performance.now();
    await work();
    activeAtMs = performance.now();
    const cooldownMs = Math.max(0, cooldownEndMs - startMs) + (activeAtMs - startMs) * COOLDOWN_FACTOR;
    cooldownEndMs = activeAtMs + Math.min(cooldownMs, MAX_COOLDOWN_MS);
    isRunning = false;
    if (isRequested) runWhenDue();
  }

  function runWhenDue(): void {
    timer = undefined;
    if (signal.aborted) return;
    const dueAtMs = Math.min(cooldownEndMs - DEFERRED_COOLDOWN_MS, activeAtMs + IDLE_TIMEOUT_MS);
    const delayMs = dueAtMs - performance.now();
    if (delayMs <= 0) runWork();
    else timer = setTimeout(runWhenDue, Math.ceil(delayMs));
  }

  runOnAbort(signal, () => clearTimeout(timer));
  return () => {
    isRequested = true;
    if (!isRunning && timer === undefined) runWhenDue();
    activeAtMs = performance.now();
  };
}
