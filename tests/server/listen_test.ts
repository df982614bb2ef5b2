// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { withPrerequisites } from "../support/prerequisites.ts";
import { findFreePort, spawnProcess, withSyscallFault } from "../support/process.ts";
import { startServiceProcess } from "../support/service.ts";

// Linux rejects these binds itself. Making bind(2) succeed simulates macOS, which allows them.
for (const [listenerHost, host] of [["0.0.0.0", "127.0.0.1"], ["127.0.0.1", "0.0.0.0"]]) {
  withPrerequisites("strace")(
    `demo on ${host} rejects a port that a listener on ${listenerHost} has`,
    async () => {
      using listener = Deno.listen({ hostname: listenerHost, port: 0 });
      const args = ["demo", "--host", host, "--port", String(listener.addr.port)];
      // strace ignores SIGTERM, so `timeout` kills the process group if the demo starts.
      const { code, stderr } = await spawnProcess([
        "timeout",
        "--signal=KILL",
        "15",
        ...withSyscallFault("bind:retval=0"),
        ...args,
      ]).exited;
      assert.match(stderr, /port \d+ is in use/);
      assert.equal(code, 2);
    },
  );
}

withPrerequisites("linux")("serve accepts a port that is in use only on another address", async () => {
  const port = findFreePort();
  using _listener = Deno.listen({ hostname: "127.0.0.2", port });
  await using service = await startServiceProcess({ port });
  assert.equal((await fetch(`${service.url}health`)).status, 200);
});

withPrerequisites("strace")("serve does not connect to a --host that it cannot bind", async () => {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const argv = [...withSyscallFault("bind:error=EADDRNOTAVAIL"), "--port", String(listener.addr.port)];
  const { code, stderr } = await spawnProcess(argv).exited;
  // A connection to `listener` would have changed the message to "in use".
  assert.match(stderr, /cannot listen on 127.0.0.1/);
  assert.equal(code, 2);
});
