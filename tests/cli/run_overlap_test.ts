// @ts-nocheck: tests are untyped
// Several runs and reports on one file, as real processes.
import assert from "node:assert/strict";
import {
  createFifo,
  createPresence,
  createTempDirectory,
  formatSecondsAgo,
  listDirectory,
  readJson,
  writeAtomically,
} from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { PRODUCT_ARGV, spawnProcess } from "../support/process.ts";
import {
  buildRunArgv,
  FILES_WITHOUT_REGISTRY,
  isSignedOff,
  QUICK_HEARTBEATS,
  readFocus,
  SLEEP_COMMAND,
  startRun,
  waitForHeartbeat,
} from "../support/run.ts";
import { delay, waitUntil } from "../support/wait.ts";
import { createThread, listEvents, runUpdate } from "../support/writer.ts";

const runToCompletion = ({ file }, ...flags) => spawnProcess(buildRunArgv(file, flags, "true")).exited;
const startSleepingRun = ({ file }, ...flags) => startRun(buildRunArgv(file, flags, ...SLEEP_COMMAND));
const sendReport = ({ file }, ...flags) => runUpdate(file, flags);
const listThreadStatuses = ({ file }) => readJson(file).active_threads.map(({ status }) => status);

function killCommand(run) {
  run.killChild();
  return run.exited;
}

Deno.test("in a rolling restart the first agent run adds only its failure, and the last one signs off", async () => {
  using home = createTempDirectory(createPresence());
  await using oldRun = await startSleepingRun(home, "--leave");
  await using newRun = await startSleepingRun(home, "--leave");
  await killCommand(oldRun);
  assert.equal(isSignedOff(home.file), false);
  assert.deepEqual(listEvents(readJson(home.file)), ["sh was ended by SIGKILL"]);
  await killCommand(newRun);
  assert.ok(isSignedOff(home.file));
  assert.deepEqual(listDirectory(home.dir), FILES_WITHOUT_REGISTRY);
});

Deno.test("the next run removes the focus, the active threads and the registry entries of killed runs", async () => {
  using home = createTempDirectory(createPresence("Before"));
  await using agent = await startSleepingRun(home, "--leave", "--thread", "issue:active:#1");
  await using task = await startSleepingRun(home, "--focus", "Killed");
  await Promise.all([agent.stop("SIGKILL"), task.stop("SIGKILL")]);
  await runToCompletion(home, "--leave");
  assert.ok(isSignedOff(home.file));
  assert.equal(readFocus(home.file), "Before");
  assert.deepEqual(listThreadStatuses(home), ["idle"]);
  assert.deepEqual(listDirectory(home.dir), FILES_WITHOUT_REGISTRY);
});

Deno.test("a heartbeat removes the focus of a killed task run", async () => {
  using home = createTempDirectory();
  await using _agent = await startSleepingRun(home, "--leave", "--focus", "Thinking", ...QUICK_HEARTBEATS);
  await using task = await startSleepingRun(home, "--focus", "Killed");
  await task.stop("SIGKILL");
  await waitUntil(() => readFocus(home.file) === "Thinking");
});

Deno.test("an update removes the focus of a killed task run", async () => {
  using home = createTempDirectory(createPresence("Thinking"));
  await using task = await startSleepingRun(home, "--focus", "Killed");
  await task.stop("SIGKILL");
  await sendReport(home, "--event", "Later");
  assert.equal(readFocus(home.file), "Thinking");
  assert.deepEqual(listDirectory(home.dir), FILES_WITHOUT_REGISTRY);
});

for (const order of [[0, 1], [1, 0]]) {
  Deno.test(`parallel task runs restore the focus when they exit in the order ${order}`, async () => {
    using home = createTempDirectory(createPresence("Thinking"));
    await using first = await startSleepingRun(home, "--focus", "Task 0");
    await using second = await startSleepingRun(home, "--focus", "Task 1");
    await killCommand([first, second][order[0]]);
    assert.equal(readFocus(home.file), `Task ${order[1]}`);
    await killCommand([first, second][order[1]]);
    assert.equal(readFocus(home.file), "Thinking");
    assert.deepEqual(listDirectory(home.dir), FILES_WITHOUT_REGISTRY);
  });
}

Deno.test("eight concurrent task runs restore the focus", async () => {
  using home = createTempDirectory(createPresence("Thinking"));
  const results = await Promise.all([..."abcdefgh"].map((focus) => runToCompletion(home, "--focus", focus)));
  assert.equal(results.map(({ stderr }) => stderr).join(""), "");
  assert.equal(readFocus(home.file), "Thinking");
  assert.deepEqual(listDirectory(home.dir), FILES_WITHOUT_REGISTRY);
});

Deno.test("the focus of an update outlasts a task run that had the same text", async () => {
  using home = createTempDirectory(createPresence("Thinking"));
  await using task = await startSleepingRun(home, "--focus", "Testing");
  await sendReport(home, "--focus", "Testing");
  await killCommand(task);
  assert.equal(readFocus(home.file), "Testing");
});

Deno.test("a task run restores the focus after its own has been truncated", async () => {
  using home = createTempDirectory(createPresence("Thinking"));
  const long = "x".repeat(100_000);
  await using task = await startSleepingRun(home, "--focus", long);
  await sendReport(home, "--event", long, "--event", long);
  assert.match(readFocus(home.file), /x…$/);
  await killCommand(task);
  assert.equal(readFocus(home.file), "Thinking");
});

Deno.test("a run that starts after the stale timeout resets the focus, the mood and active threads, and removes nothing", async () => {
  const active_threads = ["active", "blocked"].map((status) => createThread("issue", status, status));
  const cases = [
    { ageSeconds: 1800, focus: "", mood: undefined, statuses: ["idle", "blocked"] },
    { ageSeconds: 200, focus: "Old", mood: "tired", statuses: ["active", "blocked"] },
  ];
  for (const { ageSeconds, focus, mood, statuses } of cases) {
    const fields = {
      liveness: formatSecondsAgo(ageSeconds),
      mood: "tired",
      concerns: ["kept"],
      active_threads,
    };
    using home = createTempDirectory(createPresence("Old", fields));
    await runToCompletion(home, "--focus", "Task");
    assert.equal(readFocus(home.file), focus);
    assert.equal(readJson(home.file).mood, mood);
    assert.deepEqual(readJson(home.file).concerns, ["kept"]);
    assert.deepEqual(listThreadStatuses(home), statuses);
  }
});

Deno.test("elapsed time resets nothing while an agent run is alive", async () => {
  using home = createTempDirectory();
  await using _agent = await startSleepingRun(home, "--leave", "--focus", "Review", "--mood", "tired");
  for (const write of [runToCompletion, sendReport]) {
    writeAtomically(home.file, { ...readJson(home.file), liveness: formatSecondsAgo(86_400) });
    await write(home);
    assert.equal(readFocus(home.file), "Review");
    assert.equal(readJson(home.file).mood, "tired");
  }
});

Deno.test("short task runs restart the inactivity timeout, although they leave the content unchanged", async () => {
  using home = createTempDirectory();
  await using agent = await startSleepingRun(home, "--leave", "--patience", "4", "--away-after", "5");
  for (const startMs = performance.now(); performance.now() - startMs < 6500;) {
    await runToCompletion(home, "--focus", "Inbox");
    await delay(1000);
  }
  assert.equal(agent.stderr, "");
  await waitUntil(() => agent.stderr.includes("heartbeats pause"));
});

Deno.test("a task run that outlives the agent run does not undo its sign-off", async () => {
  using home = createTempDirectory();
  await using agent = await startSleepingRun(home, "--leave");
  await using task = await startSleepingRun(home, "--focus", "Task", "--away-after", "0.1");
  await agent.stop("SIGTERM");
  const { left_at } = readJson(home.file);
  await delay(300);
  await killCommand(task);
  assert.ok(isSignedOff(home.file));
  assert.equal(readJson(home.file).left_at, left_at);
  assert.equal(readFocus(home.file), "");
});

Deno.test("the last task run signs off again if a report has undone the agent run's sign-off", async () => {
  using home = createTempDirectory();
  await using agent = await startSleepingRun(home, "--leave");
  await using task = await startSleepingRun(home);
  await agent.stop("SIGTERM");
  await sendReport(home, "--event", "Still working");
  assert.equal(isSignedOff(home.file), false);
  await killCommand(task);
  assert.ok(isSignedOff(home.file));
});

for (const lockMs of [1000, 2500]) {
  Deno.test(`start options never overwrite the command's report when the lock is held for ${lockMs} ms`, async () => {
    using home = createTempDirectory(createPresence("Before"));
    using lock = Deno.openSync(`${home.file}.lock`, { write: true, create: true });
    lock.lockSync(true);
    const report = [...PRODUCT_ARGV, "update", "--file", home.file, "--focus", "Newer"];
    const command = ["sh", "-c", '"$@"; echo $$; exec sleep 60', "sh", ...report];
    const starting = startRun(
      buildRunArgv(home.file, ["--focus", "Starting", ...QUICK_HEARTBEATS], ...command),
    );
    await delay(lockMs);
    lock.unlockSync();
    await using _run = await starting;
    await waitForHeartbeat(home.file);
    assert.equal(readFocus(home.file), "Newer");
  });
}

Deno.test("an agent run registers again after the registry has been deleted", async () => {
  using home = createTempDirectory(createPresence());
  await using _agent = await startSleepingRun(home, "--leave", ...QUICK_HEARTBEATS);
  Deno.renameSync(`${home.file}.runs`, `${home.dir}/moved`);
  await waitUntil(() => listDirectory(home.dir).includes("presence.json.runs"));
  await runToCompletion(home, "--leave");
  assert.equal(isSignedOff(home.file), false);
});

Deno.test("a run ignores and removes malformed state, and the files that 0.3.0 left in the registry", async () => {
  using home = createTempDirectory(createPresence("Thinking"));
  const files = {
    [`life-${crypto.randomUUID()}`]: "",
    [`step-${crypto.randomUUID()}`]: "",
    "focus.json": '[{"focus":"Old"},{"focus":"Thinking","stepId":"x"}]',
    "state.json": '{"focusStack":[null',
  };
  Deno.mkdirSync(`${home.file}.runs`);
  for (const [name, text] of Object.entries(files)) Deno.writeTextFileSync(`${home.file}.runs/${name}`, text);
  assert.deepEqual(await runToCompletion(home, "--leave"), { code: 0, stdout: "", stderr: "" });
  assert.ok(isSignedOff(home.file));
  assert.equal(readFocus(home.file), "Thinking");
  assert.deepEqual(listDirectory(home.dir), FILES_WITHOUT_REGISTRY);
});

Deno.test("a task run logs an unusable registry once, and still restores the focus", async () => {
  for (const createObstacle of [createFifo, (path) => Deno.symlinkSync(".", path)]) {
    using home = createTempDirectory(createPresence("Thinking"));
    createObstacle(`${home.file}.runs`);
    const { code, stderr } = await runToCompletion(home, "--focus", "Task");
    assert.equal(code, 0);
    assert.equal(readFocus(home.file), "Thinking");
    assert.match(stderr, /^timmy-presence: cannot use \S+runs, .*\n$/);
  }
});

withPrerequisites("root", "pid-namespace")(
  "runs by root in a container are detected from outside, and their registry is private to the file's owner",
  async () => {
    using home = createTempDirectory(createPresence("Thinking"));
    for (const path of [home.dir, home.file]) Deno.chownSync(path, 4242, 4242);
    const startInContainer = (...flags) =>
      startRun([
        "unshare",
        "--pid",
        "--fork",
        "--kill-child",
        ...buildRunArgv(home.file, flags, ...SLEEP_COMMAND),
      ]);
    await using _agent = await startInContainer("--leave");
    await using _task = await startInContainer("--focus", "Inside");
    const registry = `${home.file}.runs`;
    assert.equal(listDirectory(registry).length, 3);
    await runToCompletion(home, "--leave");
    assert.equal(isSignedOff(home.file), false);
    assert.equal(readFocus(home.file), "Inside");
    for (const name of ["", ...listDirectory(registry)]) {
      const { uid, mode } = Deno.statSync(`${registry}/${name}`);
      assert.equal(uid, 4242, name);
      assert.equal(mode & 0o077, 0, name);
    }
  },
);
