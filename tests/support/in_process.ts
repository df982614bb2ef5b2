// @ts-nocheck: tests are untyped
import { createFileSource } from "../../lib/service/file_source.ts";
import { startService } from "../../lib/service/service.ts";
import { createTempDirectory } from "./files.ts";
import { createServiceClient } from "./service.ts";

/** Starts the service in this process, on a temporary file and a free port. Use it with `await using`. */
export async function startServiceInProcess({ content = undefined, ...options } = {}) {
  const home = createTempDirectory(content);
  const controller = new AbortController();
  const { port, stopped } = await startService({
    host: "127.0.0.1",
    port: 0,
    policy: { kind: "public" },
    maxClients: 100,
    source: createFileSource({ path: home.file }),
    writeLog: () => Promise.resolve(),
    ...options,
  }, controller.signal);
  return {
    ...createServiceClient(port, home.file, options.policy?.token),
    dir: home.dir,
    stop: () => (controller.abort(), stopped),
    async [Symbol.asyncDispose]() {
      await this.stop();
      home[Symbol.dispose]();
    },
  };
}
