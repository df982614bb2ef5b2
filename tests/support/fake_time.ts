// @ts-nocheck: tests are untyped
import FakeTimers from "@sinonjs/fake-timers";

const TIME_APIS = ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date", "performance"];

/** Installs a fake clock, whose `signal` aborts on disposal. Use it with `using`. */
export function installFakeTime({ toFake = TIME_APIS, now = Date.now() } = {}) {
  const clock = FakeTimers.install({ toFake, now });
  const controller = new AbortController();
  return Object.assign(clock, {
    signal: controller.signal,
    abort: () => controller.abort(),
    /** Moves the wall clock but not the monotonic clock, as a clock adjustment or a system suspend does. */
    stepWallClock: (stepMs) => clock.setSystemTime(clock.now + stepMs),
    [Symbol.dispose]() {
      controller.abort();
      clock.uninstall();
    },
  });
}
