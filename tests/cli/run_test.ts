// @ts-nocheck: tests are untyped
// A single run: its command, its exit status, its heartbeats and its failures.
import assert from "node:assert/strict";
import { constants } from "node:os";
import { hasPausedRun } from "../../lib/writer/run_writer.ts";
import {
  addSignOff,
  createPresence,
  createTempDirectory,
  listDirectory,
  readJson,
  writeAtomically,
} from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { getSourceArgv, PRODUCT_ARGV, runCli, spawnProcess, withSyscallFault } from "../support/process.ts";
import {
  buildRunArgv,
  isProcessAlive,
  isSignedOff,
  QUICK_HEARTBEATS,
  readFocus,
  SLEEP_COMMAND,
  startRun,
  waitForHeartbeat,
} from "../support/run.ts";
import { startServiceProcess } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";
import { listEvents } from "../support/writer.ts";

const runAsAgent = (file, command, options) =>
  spawnProcess(buildRunArgv(file, ["--leave"], ...command), options).exited;

Deno.test("run passes on the input, output, arguments, environment and exit code", async () => {
  using home = createTempDirectory();
  const command = ["sh", "-c", 'cat; echo "$1 $INHERITED" >&2; exit 7', "sh", "--help"];
  const result = await runAsAgent(home.file, command, { input: "typed", env: { INHERITED: "yes" } });
  assert.deepEqual(result, { code: 7, stdout: "typed", stderr: "--help yes\n" });
  assert.ok(isSignedOff(home.file));
  assert.deepEqual(listEvents(readJson(home.file)), ["sh failed with exit code 7"]);
});

Deno.test("a task run longer than the stale timeout stays home throughout, and its focus is cleared at its exit", async () => {
  const env = { TIMMY_PRESENCE_AWAY_AFTER: "3" };
  await using service = await startServiceProcess({ env });
  const client = await service.openFeed();
  const { code } = await spawnProcess(buildRunArgv(service.file, ["--focus", "Testing"], "sleep", "5"), {
    env,
  }).exited;
  await client.waitForSnapshot(({ status }) => status === "idle");
  const statuses = client.snapshots.slice(1).map(({ status }) => status);
  assert.equal(code, 0);
  assert.deepEqual([...new Set(statuses)], ["active", "idle"]);
  assert.ok(statuses.length > 5);
});

Deno.test("run writes its start options before the command starts", async () => {
  using home = createTempDirectory();
  const { stdout } = await spawnProcess(buildRunArgv(home.file, ["--focus", "Starting"], "cat", home.file))
    .exited;
  assert.equal(JSON.parse(stdout).current_focus, "Starting");
});

Deno.test("a task run keeps a focus that its command has reported", async () => {
  using home = createTempDirectory();
  const command = [...PRODUCT_ARGV, "update", "--file", home.file, "--focus", "Reported"];
  await spawnProcess(buildRunArgv(home.file, ["--focus", "Starting"], ...command)).exited;
  assert.equal(readFocus(home.file), "Reported");
});

const TERMINATIONS = {
  "SIGKILL to the command": [(run) => run.killChild(), 137, ["sh was ended by SIGKILL"]],
  "SIGUSR2 to run": [(run) => run.signal("SIGUSR2"), 128 + constants.signals.SIGUSR2, [
    "sh was ended by SIGUSR2",
  ]],
  "SIGTERM to run": [(run) => run.signal("SIGTERM"), 143, []],
  "SIGHUP to run": [(run) => run.signal("SIGHUP"), 129, []],
};

for (const [name, [terminate, expectedCode, expectedEvents]] of Object.entries(TERMINATIONS)) {
  Deno.test(`an agent run signs off after ${name}`, async () => {
    await using service = await startServiceProcess();
    const client = await service.openFeed();
    await using run = await startRun(
      buildRunArgv(service.file, ["--leave", "--focus", "Running"], ...SLEEP_COMMAND),
    );
    await client.waitForFocus("Running");
    terminate(run);
    const { presence } = await client.waitForSnapshot(({ status }) => status === "away");
    assert.equal((await run.exited).code, expectedCode);
    assert.deepEqual(listEvents(presence), expectedEvents);
  });
}

Deno.test("an agent run signs off with no event after exit code 0 or the code of a stop signal", async () => {
  using home = createTempDirectory();
  for (const code of [0, 129, 130, 143]) {
    assert.equal((await runAsAgent(home.file, ["sh", "-c", `exit ${code}`])).code, code);
    assert.ok(isSignedOff(home.file));
    assert.equal(readJson(home.file).recent_events, undefined);
  }
});

Deno.test("an agent run that fails repeatedly keeps one failure event", async () => {
  using home = createTempDirectory();
  await runCli(["update", "--file", home.file, "--event", "Earlier"]);
  for (let count = 0; count < 3; count++) await runAsAgent(home.file, ["false"]);
  assert.deepEqual(listEvents(readJson(home.file)), ["false failed with exit code 1", "Earlier"]);
});

Deno.test("run without a command is a usage error", async () => {
  using home = createTempDirectory();
  assert.equal((await runCli(["run", "--file", home.file])).code, 2);
});

withPrerequisites("linux")("run names the cause of a spawn error, and never the program", async () => {
  using home = createTempDirectory();
  Deno.writeTextFileSync(`${home.dir}/s3cret-script`, "#!/nowhere/python\n", { mode: 0o755 });
  Deno.writeTextFileSync(`${home.dir}/s3cret-text`, "");
  const options = { cwd: home.dir, env: { PATH: `${home.dir}:${Deno.env.get("PATH")}` } };
  const cases = [
    ["API_KEY=s3cret", 127, /no such command/],
    ["API_KEY=s3cret", 127, /no such command/, "--ignore-signal=HUP"],
    ["./s3cret", 127, /no such command/],
    ["./s3cret-script", 126, /interpreter in its #! line/],
    ["s3cret-script", 126, /interpreter in its #! line/],
    ["./s3cret-text", 126, /permission denied/],
    ["s3cret-text", 126, /not executable/],
  ];
  for (const [program, expectedCode, cause, disposition = "--default-signal"] of cases) {
    const argv = ["env", disposition, ...buildRunArgv(home.file, ["--leave"], program)];
    const { code, stderr } = await spawnProcess(argv, options).exited;
    assert.equal(code, expectedCode, program);
    assert.ok(isSignedOff(home.file));
    assert.match(stderr, cause);
    assert.match(listEvents(readJson(home.file))[0], cause);
    assert.doesNotMatch(stderr + Deno.readTextFileSync(home.file), /s3cret/);
  }
});

withPrerequisites("linux")(
  "run exits with 128 plus the number of any other fatal signal, and adds an event",
  async () => {
    using home = createTempDirectory();
    for (const [number, name] of [[10, "SIGUSR1"], [34, "signal 34"]]) {
      const result = await runAsAgent(home.file, ["sh", "-c", `kill -${number} $$`]);
      assert.deepEqual(result, { code: 128 + number, stdout: "", stderr: "" });
      assert.equal(listEvents(readJson(home.file))[0], `sh was ended by ${name}`);
    }
  },
);

withPrerequisites("pid-namespace")(
  "run as process 1 exits with 128 plus the number of a stop signal",
  async () => {
    using home = createTempDirectory();
    const argv = buildRunArgv(home.file, ["--leave"], "sh", "-c", "kill -TERM $$");
    const result = await spawnProcess(["unshare", "--pid", "--fork", ...argv]).exited;
    assert.deepEqual(result, { code: 143, stdout: "", stderr: "" });
    assert.ok(isSignedOff(home.file));
  },
);

withPrerequisites("linux")("run signs off and keeps the exit code if SIGCHLD is ignored", async () => {
  using home = createTempDirectory();
  const argv = buildRunArgv(home.file, ["--leave"], "sh", "-c", "sleep 0.2; exit 7");
  assert.deepEqual(await spawnProcess(["env", "--ignore-signal=CHLD", ...argv]).exited, {
    code: 7,
    stdout: "",
    stderr: "",
  });
  assert.ok(isSignedOff(home.file));
});

withPrerequisites("linux")(
  "run rejects an argument that is not UTF-8, and passes on a literal U+FFFD",
  async () => {
    using home = createTempDirectory();
    const argv = buildRunArgv(home.file, [], "echo");
    const { code, stdout, stderr } = await spawnProcess([
      "sh",
      "-c",
      `exec "$@" "$(printf 'a\\377')"`,
      "sh",
      ...argv,
    ]).exited;
    assert.equal(code, 2);
    assert.equal(stdout, "");
    assert.match(stderr, /not valid UTF-8/);
    assert.deepEqual(listDirectory(home.dir), []);
    assert.equal((await spawnProcess([...argv, "a\ufffd"]).exited).stdout, "a\ufffd\n");
  },
);

Deno.test("heartbeats pause at the inactivity timeout, even in nested runs, and resume after a direct write", async () => {
  const env = { TIMMY_PRESENCE_AWAY_AFTER: "1" };
  await using service = await startServiceProcess({ env });
  const client = await service.openFeed();
  const flags = ["--patience", "1", "--focus", "Hanging"];
  await using run = await startRun(
    buildRunArgv(service.file, flags, ...buildRunArgv(service.file, flags, ...SLEEP_COMMAND)),
    { env },
  );
  await waitUntil(() => run.stderr.match(/heartbeats pause/g)?.length >= 2);
  await client.waitForSnapshot(({ status, presence }) => status === "away" && presence);
  writeAtomically(service.file, { ...readJson(service.file), current_focus: "Resumed" });
  await client.waitForSnapshot(({ status, presence }) =>
    status === "active" && presence.current_focus === "Resumed"
  );
});

Deno.test("SIGKILL to run kills the command, and the status becomes away", async () => {
  const env = { TIMMY_PRESENCE_AWAY_AFTER: "1" };
  await using service = await startServiceProcess({ env });
  const client = await service.openFeed();
  await using run = await startRun(buildRunArgv(service.file, [], ...SLEEP_COMMAND), { env });
  await client.waitForSnapshot(({ status }) => status === "idle");
  await waitForHeartbeat(service.file);
  await run.stop("SIGKILL");
  await waitUntil(() => !isProcessAlive(run.childPid));
  await client.waitForSnapshot(({ status }) => status === "away");
});

Deno.test("an uncaught error inside run is logged, and does not end the command", async () => {
  using home = createTempDirectory();
  const preload = `${home.dir}/fault.js`;
  Deno.writeTextFileSync(
    preload,
    `Deno.addSignalListener("SIGWINCH", () => {
      Promise.reject(new Error("rejected"));
      setTimeout(() => { throw new Error("thrown"); });
    });`,
  );
  await using run = await startRun([
    ...getSourceArgv("--preload", preload),
    "run",
    "--file",
    home.file,
    "--leave",
    "--",
    ...SLEEP_COMMAND,
  ]);
  run.signal("SIGWINCH");
  await waitUntil(() => run.stderr.match(/internal error/g)?.length === 2, () => run.stderr);
  assert.ok(isProcessAlive(run.childPid));
  assert.equal((await run.stop("SIGTERM")).code, 143);
  assert.ok(isSignedOff(home.file));
});

Deno.test("run starts the command despite a lock timeout, logs it once, and retries its first write", async () => {
  using home = createTempDirectory(addSignOff(createPresence("Before")));
  using lock = Deno.openSync(`${home.file}.lock`, { write: true, create: true });
  lock.lockSync(true);
  await using run = await startRun(
    buildRunArgv(home.file, ["--focus", "Late", ...QUICK_HEARTBEATS], ...SLEEP_COMMAND),
  );
  await waitUntil(() => run.stderr.includes("has held"));
  lock.unlockSync();
  await waitUntil(() => readFocus(home.file) === "Late");
  assert.equal(run.stderr.match(/has held/g).length, 1);
});

Deno.test("the last write of a run waits for the lock as long as update does", async () => {
  using home = createTempDirectory();
  await using run = await startRun(buildRunArgv(home.file, ["--leave"], ...SLEEP_COMMAND));
  using lock = Deno.openSync(`${home.file}.lock`);
  lock.lockSync(true);
  assert.match((await run.stop("SIGTERM")).stderr, /has held .* for 5 s/);
});

Deno.test("a heartbeat does not recreate a deleted directory", async () => {
  using home = createTempDirectory();
  const file = `${home.dir}/deleted/presence.json`;
  await using _run = await startRun(buildRunArgv(file, QUICK_HEARTBEATS, ...SLEEP_COMMAND));
  await using _clock = await startRun(buildRunArgv(home.file, QUICK_HEARTBEATS, ...SLEEP_COMMAND));
  using lock = Deno.openSync(`${file}.lock`);
  lock.lockSync(true);
  Deno.renameSync(`${home.dir}/deleted`, `${home.dir}/moved`);
  for (let count = 0; count < 3; count++) await waitForHeartbeat(home.file);
  assert.ok(!listDirectory(home.dir).includes("deleted"));
});

withPrerequisites("linux", "strace")("run logs a full disk once, and runs the command", async () => {
  using home = createTempDirectory();
  const product = withSyscallFault("write:error=ENOSPC", `${home.file}.next`);
  const { code, stdout, stderr } = await runCli(
    ["run", "--file", home.file, "--leave", "--", "echo", "ran"],
    { product },
  );
  assert.equal(code, 0);
  assert.equal(stdout, "ran\n");
  assert.equal(stderr.match(/no space left on device/g).length, 1);
  assert.deepEqual(listDirectory(home.dir), ["presence.json.lock"]);
});

Deno.test("run without the permission to run programs explains how to reinstall", async () => {
  using home = createTempDirectory();
  const product = getSourceArgv().filter((arg) => arg !== "--allow-run");
  const { code, stderr } = await runCli(["run", "--file", home.file, "--", "true"], { product });
  assert.equal(code, 2);
  assert.match(stderr, /install it again.*--allow-run/);
  assert.deepEqual(listDirectory(home.dir), []);
});

Deno.test("hasPausedRun is true from the inactivity timeout until the next report or the run's death", async () => {
  using home = createTempDirectory();
  const isPaused = () => hasPausedRun(home.file, Deno.readFileSync(home.file));
  await using run = await startRun(
    buildRunArgv(home.file, ["--patience", "1", ...QUICK_HEARTBEATS], ...SLEEP_COMMAND),
  );
  await waitUntil(isPaused);
  writeAtomically(home.file, createPresence("Resumed"));
  assert.equal(isPaused(), false);
  await waitUntil(isPaused);
  await run.stop("SIGKILL");
  assert.equal(isPaused(), false);
});
