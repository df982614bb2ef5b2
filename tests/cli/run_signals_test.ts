// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createTempDirectory, listDirectory, readJson } from "../support/files.ts";
import { PROPERTY_OPTIONS } from "../support/oracle.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { ROOT, spawnProcess } from "../support/process.ts";
import { buildRunArgv, FILES_WITHOUT_REGISTRY, isSignedOff, readFocus } from "../support/run.ts";

const FIXTURES = `${ROOT}tests/fixtures/signals`;
const ALL_SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"];
const STOP_SIGNAL_NUMBERS = { SIGHUP: 1, SIGINT: 2, SIGTERM: 15 };
const SHELL_LOOP = ["bash", "-c", 'for i in 1 2; do "$@"; done; echo loop completed', "bash"];

const registerTest = withPrerequisites("linux", "python3");

const addressSignals = (target, names = ALL_SIGNALS) => names.map((name) => [target, name]);

async function runSupervisor(scenario, argv) {
  const { stdout, stderr } = await spawnProcess([
    "python3",
    `${FIXTURES}/supervisor.py`,
    JSON.stringify(scenario),
    ...argv,
  ]).exited;
  assert.equal(stderr, "");
  return JSON.parse(stdout);
}

/** A negative `exitStatus` is the number of the signal that is expected to end the process. */
const SCENARIOS = {
  "signals to the process": { signals: addressSignals("process") },
  "signals to the group": { signals: addressSignals("group") },
  "signals to each process in turn": { signals: addressSignals("each") },
  "a signal to the group, and then to the process": {
    signals: ["group", "process"].flatMap((target) => addressSignals(target, ["SIGTERM"])),
  },
  "signals from a terminal, and from kill": {
    terminal: true,
    signals: [...addressSignals("terminal", ["SIGINT", "SIGQUIT"]), ...addressSignals("process", ["SIGINT"])],
  },
  "a command in its own process group": {
    mode: "own-group",
    signals: [...addressSignals("group"), ...addressSignals("process", ["SIGTERM"])],
  },
  "nested runs": {
    depth: 2,
    signals: ["process", "group", "each"].flatMap((target) => addressSignals(target, ["SIGTERM", "SIGUSR1"])),
  },
  "nohup": {
    prefix: ["nohup"],
    signals: ["group", "process"].flatMap((target) => addressSignals(target, ["SIGHUP"])),
  },
  "nohup, with a first write that a malformed file delays": {
    prefix: ["nohup"],
    content: "{",
    signals: addressSignals("group", ["SIGHUP"]),
  },
  "a background job, which ignores SIGINT and SIGQUIT": {
    prefix: ["env", "--ignore-signal=INT,QUIT"],
    signals: addressSignals("process", ["SIGINT"]),
  },
  "a fatal SIGTERM": { mode: "default", exitStatus: -15, signals: addressSignals("process", ["SIGTERM"]) },
  "a fatal SIGHUP in nested runs": {
    depth: 2,
    mode: "default",
    exitStatus: -1,
    signals: addressSignals("group", ["SIGHUP"]),
  },
  "a SIGTERM to the group, on which the command exits with its own code": {
    mode: "graceful",
    exitStatus: 3,
    signals: addressSignals("group", ["SIGTERM"]),
  },
  "Ctrl-C in a shell loop": {
    prefix: SHELL_LOOP,
    terminal: true,
    mode: "default",
    exitStatus: -2,
    signals: addressSignals("terminal", ["SIGINT"]),
  },
};

for (const [name, scenario] of Object.entries(SCENARIOS)) {
  registerTest(`run behaves as the bare command does for ${name}`, async () => {
    const { prefix = [], mode = "", depth = 1, content, signals, exitStatus } = scenario;
    using home = createTempDirectory(content);
    const runArgv = Array(depth).fill(buildRunArgv(home.file, ["--leave"])).flat();
    const [bare, wrapped] = await Promise.all(
      [[], runArgv].map((wrapper) =>
        runSupervisor(scenario, [...prefix, ...wrapper, "python3", `${FIXTURES}/command.py`, mode])
      ),
    );
    assert.deepEqual(bare.lines.slice(1), exitStatus ? [] : signals.map(([, name]) => `received ${name}`));
    assert.equal(bare.exitStatus, exitStatus ?? 3);
    assert.deepEqual(wrapped, bare);
  });
}

const stopSignal = fc.constantFrom(...Object.keys(STOP_SIGNAL_NUMBERS));
const FEW_RUNS = { ...PROPERTY_OPTIONS, numRuns: 8, endOnFailure: true };

registerTest(
  "a stop signal at any time after the first write ends the command, and the agent run signs off",
  async () => {
    const target = fc.constantFrom("process", "group");
    const property = fc.asyncProperty(
      stopSignal,
      target,
      fc.constantFrom(0, 0, 1, 2, 5, 20),
      async (name, target, delayMs) => {
        using home = createTempDirectory();
        const scenario = { waitForPath: home.file, delayMs, exitStatus: true, signals: [[target, name]] };
        const actual = await runSupervisor(scenario, buildRunArgv(home.file, ["--leave"], "sleep", "60"));
        assert.deepEqual(actual, { lines: [], exitStatus: -STOP_SIGNAL_NUMBERS[name], survivors: [] });
        assert.ok(isSignedOff(home.file));
      },
    );
    await fc.assert(property, FEW_RUNS);
  },
);

registerTest(
  "a stop signal after the command has exited ends run by that signal, after its last write",
  async () => {
    const target = fc.constantFrom("process", "group");
    const property = fc.asyncProperty(stopSignal, target, fc.nat(15), async (name, target, delayMs) => {
      using home = createTempDirectory();
      // The supervisor holds the write lock from the command's start until the signal, so that `run` is still alive.
      const scenario = {
        exitFirst: `${home.file}.lock`,
        delayMs,
        exitStatus: true,
        signals: [[target, name]],
      };
      const argv = buildRunArgv(home.file, ["--focus", "Task"], "python3", `${FIXTURES}/command.py`);
      assert.equal((await runSupervisor(scenario, argv)).exitStatus, -STOP_SIGNAL_NUMBERS[name]);
      assert.equal(readFocus(home.file), "");
    });
    await fc.assert(property, { ...FEW_RUNS, numRuns: 5 });
  },
);

for (const target of ["each", "each in reverse"]) {
  registerTest(`nested runs sign off when a supervisor sends SIGTERM to ${target}`, async () => {
    using home = createTempDirectory();
    const task = buildRunArgv(home.file, ["--focus", "Task"], "python3", `${FIXTURES}/command.py`, "default");
    const scenario = { exitStatus: true, signals: [[target, "SIGTERM"]] };
    const { exitStatus, survivors } = await runSupervisor(
      scenario,
      buildRunArgv(home.file, ["--leave"], ...task),
    );
    assert.equal(exitStatus, -15);
    assert.deepEqual(survivors, []);
    assert.ok(isSignedOff(home.file));
    assert.equal(readFocus(home.file), "");
    assert.equal(readJson(home.file).recent_events, undefined);
    assert.deepEqual(listDirectory(home.dir), FILES_WITHOUT_REGISTRY);
  });
}
