import { delay } from "es-toolkit/promise";

/** Deadlines are polled at this period, because one long timer would not count a system suspend or a clock step. */
export const TICK_MS = 250;

/** One instant on two clocks. The wall clock can be set, and the monotonic clock may stop during a system suspend. */
export interface ClockReading {
  wallMs: number;
  monotonicMs: number;
}

export function readClock(): ClockReading {
  return { wallMs: Date.now(), monotonicMs: performance.now() };
}

/** Calls `action` when `signal` aborts, or synchronously if it already has. */
export function runOnAbort(signal: AbortSignal, action: () => void): void {
  if (signal.aborted) action();
  else signal.addEventListener("abort", action, { once: true });
}

export function waitForAbort(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => runOnAbort(signal, () => resolve()));
}

/** Resolves with true after `delayMs`, or with false as soon as `signal` aborts. */
export function delayUnlessAborted(delayMs: number, signal: AbortSignal): Promise<boolean> {
  return delay(delayMs, { signal }).then(() => true, () => false);
}

/** Resolves with the value of `promise`, or with undefined after `timeoutMs`. */
export function withTimeout<T>(timeoutMs: number, promise: Promise<T>): Promise<T | undefined> {
  const timer = new AbortController();
  const timeout = delayUnlessAborted(timeoutMs, timer.signal).then(() => undefined);
  return Promise.race([promise, timeout]).finally(() => timer.abort());
}

/** Creates an interval that starts at the first call of `setPeriod`, and stops when `signal` aborts. */
export function createTicker(action: () => void, signal: AbortSignal): { setPeriod(periodMs: number): void } {
  let currentPeriodMs: number | undefined;
  let interval: ReturnType<typeof setInterval> | undefined;
  runOnAbort(signal, () => clearInterval(interval));
  return {
    setPeriod(periodMs): void {
      if (periodMs === currentPeriodMs || signal.aborted) return;
      clearInterval(interval);
      interval = setInterval(action, currentPeriodMs = periodMs);
    },
  };
}

export function startInterval(periodMs: number, action: () => void, signal: AbortSignal): void {
  createTicker(action, signal).setPeriod(periodMs);
}
