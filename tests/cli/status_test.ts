// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import {
  addSignOff,
  createPresence,
  createTempDirectory,
  example,
  formatSecondsAgo,
} from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { findFreePort, PRODUCT_ARGV, runCli, spawnProcess, withClockOffset } from "../support/process.ts";
import { buildRunArgv, QUICK_HEARTBEATS, SLEEP_COMMAND, startRun } from "../support/run.ts";
import { startServiceProcess } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

/** Runs `status` on a temporary file with `content`, or on a missing file if `content` is undefined. */
async function runStatus(content, args = [], options = {}) {
  using home = createTempDirectory(content);
  return await runCli(["status", "--file", home.file, ...args], options);
}

Deno.test("status prints a summary line and one line for each part", async () => {
  const { code, stdout } = await runStatus({
    ...example,
    liveness: formatSecondsAgo(125),
    concerns: ["a", "b"],
    recent_events: [{ timestamp: formatSecondsAgo(7300), event: "Woke" }],
  });
  assert.equal(code, 0);
  assert.deepEqual(stdout.split("\n"), [
    "Home (active), feeling focused, updated 2 min ago",
    `Focus: ${example.current_focus}`,
    "Threads: #267 (PR review, active), #239 (issue, idle), hermes-consultation (conversation, idle)",
    "Concerns: a; b",
    "Last event: Woke (2 hr ago)",
    "",
  ]);
});

Deno.test("status --json prints the snapshot, and exits 1 unless Timmy is home", async () => {
  const cases = [
    [createPresence(""), [], 0, "idle"],
    [createPresence("x", { liveness: formatSecondsAgo(20) }), ["--away-after", "10"], 1, "away"],
    [undefined, [], 1, "away"],
    [{ version: 2 }, [], 1, "unknown"],
  ];
  for (const [content, args, expectedCode, expectedStatus] of cases) {
    const { code, stdout } = await runStatus(content, ["--json", ...args]);
    const snapshot = JSON.parse(stdout);
    assert.equal(code, expectedCode);
    assert.equal(snapshot.type, "snapshot");
    assert.equal(snapshot.status, expectedStatus);
  }
});

Deno.test("status prints no control character, and --json preserves the value", async () => {
  const text = "\x1b]0;title\x07\x9b2J\r\nHome\u202e";
  const content = createPresence(text, { concerns: [text], mood: text });
  const plain = await runStatus(content);
  const json = await runStatus(content, ["--json"]);
  assert.equal(plain.stdout.trimEnd().split("\n").length, 4);
  assert.doesNotMatch((plain.stdout + json.stdout).replaceAll("\n", ""), /[\p{Cc}\u202e]/u);
  assert.equal(JSON.parse(json.stdout).presence.current_focus, text);
});

withPrerequisites("python3")("status uses color on a terminal, unless NO_COLOR is set", async () => {
  using home = createTempDirectory(createPresence());
  const ptyArgv = ["python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])", ...PRODUCT_ARGV];
  const cases = [[{}, true], [{ NO_COLOR: "1" }, false], [{ NO_COLOR: "1", FORCE_COLOR: "1" }, false]];
  for (const [env, expectsColor] of cases) {
    const { stdout } = await spawnProcess([...ptyArgv, "status", "--file", home.file], { env }).exited;
    assert.match(stdout, /Home \(active\)/);
    assert.equal(stdout.includes("\x1b[1;32m"), expectsColor);
  }
});

Deno.test("status removes ANSI escapes from the focus, and marks its line breaks", async () => {
  const { stdout } = await runStatus(createPresence("\x1b[1;31mDo not merge\x1b[0m\nDeploy on Friday"));
  assert.match(stdout, /^Focus: Do not merge ⏎ Deploy on Friday$/m);
});

Deno.test("status prints the path, the change time and the liveness of a stale file", async () => {
  const liveness = "2026-03-18T21:47:12Z";
  const { stdout } = await runStatus(createPresence("x", { liveness }));
  assert.match(stdout, /^File: \/.*presence.json, last changed \S+ \((just now|\d+ sec ago)\)$/m);
  assert.match(stdout, new RegExp(`^Liveness: ${liveness} \\(\\d+ days ago\\)$`, "m"));
  assert.match(stdout, /clock and time zone/);
});

Deno.test("status prints the command that creates a missing file", async () => {
  const { stdout } = await runStatus(undefined);
  assert.match(stdout, /^File: (\S+)\nTo write it: .* update --focus .* --file \1$/m);
});

Deno.test("status reports a sign-off", async () => {
  const { stdout } = await runStatus(addSignOff(createPresence("x", { liveness: formatSecondsAgo(20) })));
  assert.match(stdout, /^Not home \(away\), signed off/);
});

Deno.test("status reads the stale timeout from TIMMY_PRESENCE_AWAY_AFTER", async () => {
  const content = createPresence("x", { liveness: formatSecondsAgo(20) });
  const { code } = await runStatus(content, [], { env: { TIMMY_PRESENCE_AWAY_AFTER: "10" } });
  assert.equal(code, 1);
});

Deno.test("status --url takes the token from the link or the environment, and never prints it", async () => {
  await using service = await startServiceProcess({ content: createPresence("Served") });
  const cases = [
    [service.link, {}, 0, /^Home.*Served/s],
    [service.url, { TIMMY_PRESENCE_TOKEN: service.token }, 0, /^Home/],
    [service.url, {}, 1, /^Status unknown.*requires a token/s],
    [`${service.link}x`, {}, 1, /^Status unknown.*rejected the token/s],
  ];
  for (const [url, env, expectedCode, expectedOutput] of cases) {
    const { code, stdout } = await runCli(["status", "--url", url], { env });
    assert.equal(code, expectedCode);
    assert.match(stdout, expectedOutput);
    assert.ok(!stdout.includes(service.token));
  }
});

Deno.test("status --url reports unknown for an unreachable service", async () => {
  const { code, stdout } = await runCli(["status", "--json", "--url", `http://127.0.0.1:${findFreePort()}/`]);
  assert.equal(code, 1);
  assert.equal(JSON.parse(stdout).status, "unknown");
});

Deno.test("status and a new service still reject a future liveness once the clock has reached it", async () => {
  using home = createTempDirectory(createPresence("early", { liveness: formatSecondsAgo(-7200) }));
  const twoHoursLater = withClockOffset(home.dir, 7_200_000);
  await using service = await startServiceProcess({ file: home.file, ...twoHoursLater });
  const { stdout } = await runCli(["status", "--json", "--file", home.file], twoHoursLater);
  for (const { status, problems } of [JSON.parse(stdout), await service.fetchSnapshot()]) {
    assert.equal(status, "unknown");
    assert.equal(problems[0].code, "future_liveness");
  }
});

Deno.test("status --url bypasses the proxy for a loopback host, and uses it for any other", async () => {
  await using service = await startServiceProcess({ content: createPresence("Served") });
  let proxiedText = "";
  await using proxy = createServer((socket) =>
    socket.on("error", () => {}).on("data", (data) => {
      proxiedText += data;
      socket.destroy();
    })
  );
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const runWithProxy = (host, variable) => {
    const env = { [variable]: `http://127.0.0.1:${proxy.address().port}`, no_proxy: "other.invalid" };
    return runCli(["status", "--url", service.link.replace("127.0.0.1", host)], { env });
  };
  for (const variable of ["http_proxy", "HTTP_PROXY", "ALL_PROXY"]) {
    for (const host of ["127.0.0.1", "localhost"]) assert.equal((await runWithProxy(host, variable)).code, 0);
  }
  for (const host of ["127.1.2.3", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "LOCALHOST"]) {
    await runWithProxy(host, "http_proxy");
  }
  assert.equal(proxiedText, "");
  await runWithProxy("timmy.invalid", "http_proxy");
  assert.match(proxiedText, /timmy.invalid/);
});

Deno.test("status names --patience while a live run has paused its heartbeats, before and after the stale timeout", async () => {
  using home = createTempDirectory();
  const getOutput = async (...args) => (await runCli(["status", "--file", home.file, ...args])).stdout;
  await using run = await startRun(
    buildRunArgv(home.file, ["--patience", "0.3", ...QUICK_HEARTBEATS], ...SLEEP_COMMAND),
  );
  await waitUntil(() => run.stderr.includes("heartbeats pause"));
  assert.match(await getOutput(), /^Home.*Heartbeats: paused.*--patience/s);
  assert.match(await getOutput("--away-after", "0.01"), /^Not home.*Heartbeats: paused.*--patience/s);
  await run.stop("SIGKILL");
  assert.doesNotMatch(await getOutput(), /paused/);
});
