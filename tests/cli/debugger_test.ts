// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createTempDirectory } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { getListeningPorts } from "../support/process.ts";
import { buildRunArgv, startRun } from "../support/run.ts";
import { startServiceProcess } from "../support/service.ts";
import { delay } from "../support/wait.ts";

withPrerequisites("linux")(
  "serve, demo and run survive SIGUSR1 and leave no debugger port open",
  async () => {
    using home = createTempDirectory();
    await using service = await startServiceProcess();
    await using demo = await startServiceProcess({ command: "demo" });
    await using run = await startRun(
      buildRunArgv(home.file, [], "sh", "-c", "trap '' USR1; echo $$; exec sleep 60 >&- 2>&-"),
    );
    // Deno installs its SIGUSR1 handler 500 ms after startup.
    await delay(1000);
    // Sequential, because only one process at a time can bind the debugger's port.
    for (const program of [service, demo, run, service]) {
      program.signal("SIGUSR1");
      await delay(1300);
      assert.deepEqual(getListeningPorts(program.pid), program.port ? [program.port] : []);
      assert.equal(program.code, undefined);
    }
    await demo.stop("SIGTERM");
  },
);
