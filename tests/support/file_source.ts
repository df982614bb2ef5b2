// @ts-nocheck: tests are untyped
import { createFileSource } from "../../lib/service/file_source.ts";
import { installFakeTime } from "./fake_time.ts";
import { createTempDirectory, writeAtomically } from "./files.ts";

/** Runs a file source on a temporary file and fake time, and records its snapshots. Use it with `await using`. */
export function startTestSource({ content = undefined, staleTimeoutMs = 300_000 } = {}) {
  const home = createTempDirectory(content);
  const clock = installFakeTime();
  const snapshots = [];
  const source = createFileSource({ path: home.file, staleTimeoutMs });
  const stopped = source.run((snapshot) => void snapshots.push(snapshot), clock.signal);
  return {
    ...home,
    ...source,
    stopped,
    clock,
    snapshots,
    get last() {
      return snapshots.at(-1);
    },
    get problemCodes() {
      return snapshots.flatMap(({ problems }) => problems.map(({ code }) => code));
    },
    /** Writes the file, sets its `mtime` to the fake time, and advances by one tick. */
    writeFile(content) {
      writeAtomically(home.file, content);
      Deno.utimeSync(home.file, new Date(), new Date());
      return clock.tickAsync(250);
    },
    async [Symbol.asyncDispose]() {
      clock.abort();
      await clock.tickAsync(2000);
      clock[Symbol.dispose]();
      home[Symbol.dispose]();
    },
  };
}
