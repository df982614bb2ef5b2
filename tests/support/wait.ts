import { delay } from "es-toolkit/promise";

const POLL_INTERVAL_MS = 5;

/**
 * Polls `condition` and returns its first truthy result. Rejects after `timeoutMs`, with `description`
 * in the message; a function there is evaluated at the timeout.
 */
export async function waitUntil<T>(
  condition: () => T | Promise<T>,
  description: string | (() => string) = String(condition),
  timeoutMs = 30_000,
): Promise<NonNullable<T>> {
  const deadlineMs = performance.now() + timeoutMs;
  while (true) {
    const result = await condition();
    if (result) return result;
    if (performance.now() > deadlineMs) {
      const text = typeof description === "function" ? description() : description;
      throw new Error(`timed out after ${timeoutMs} ms waiting for ${text}`);
    }
    await delay(POLL_INTERVAL_MS);
  }
}

/** Only for tests in which elapsed time is the input, such as a stalled writer. Otherwise use `waitUntil`. */
export { delay };
