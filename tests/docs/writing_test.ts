// @ts-nocheck: tests are untyped
// Runs the recipes of docs/writing.md and the README as printed, and those that earlier releases printed.
import assert from "node:assert/strict";
import { extractSnippet } from "../support/docs.ts";
import {
  createPresence,
  createTempDirectory,
  listDirectory,
  readJson,
  writeAtomically,
} from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { createHomeEnv, installShim, PRODUCT_ARGV, ROOT, runCli, spawnProcess } from "../support/process.ts";
import { isSignedOff, readFocus } from "../support/run.ts";
import { startServiceProcess } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";
import { createThread, listEvents, runUpdate, SILENT_SUCCESS } from "../support/writer.ts";

const registerTest = withPrerequisites("python3");

const RELEASED_DIRECTORY = `${ROOT}tests/fixtures/released`;
const PYTHON_RECIPE = extractSnippet("writing.md", "def at_home");
const NODE_RECIPE = extractSnippet("writing.md", "node:child_process");

/** Creates a home directory with `timmy-presence` on its PATH. `script`, if given, replaces the product. */
async function createUserHome(script?) {
  const home = createTempDirectory();
  const env = { ...await createHomeEnv(home.dir), PATH: installShim(home.dir, script), TZ: "Asia/Tokyo" };
  return { ...home, env, file: `${home.dir}/.timmy/presence.json` };
}

const buildPythonArgv = (code) => ["python3", "-u", "-c", code];
const buildNodeArgv = (code) => ["node", "--input-type=module", "-e", code];

/** Starts the Python recipe with `body` appended to its `with at_home():` block. */
function startPythonRecipe({ env }, body, options) {
  return spawnProcess(buildPythonArgv(PYTHON_RECIPE + body), { env, ...options });
}

const readSnapshot = async (file) => JSON.parse((await runCli(["status", "--json", "--file", file])).stdout);

const SINGLE_REPORTS = {
  "the update example": ["sh", "-c", extractSnippet("writing.md", "--event")],
  "the first release's recipe through update": ["python3", `${RELEASED_DIRECTORY}/through_update.py`],
  "the first release's direct recipe": ["python3", `${RELEASED_DIRECTORY}/direct.py`],
};

for (const [name, argv] of Object.entries(SINGLE_REPORTS)) {
  registerTest(`${name} writes a private, valid file with the status active`, async () => {
    using home = await createUserHome();
    assert.deepEqual(await spawnProcess(argv, { env: home.env }).exited, SILENT_SUCCESS);
    const { status, problems, presence } = await readSnapshot(home.file);
    assert.equal(status, "active");
    assert.deepEqual(problems, []);
    assert.equal(presence.current_focus, "Reading a diff");
    assert.equal(presence.mood, "focused");
    assert.equal(Deno.statSync(home.file).mode & 0o777, 0o600);
    assert.deepEqual(listDirectory(`${home.dir}/.timmy`).filter((name) => !name.endsWith(".lock")), [
      "presence.json",
    ]);
  });
}

const AT_HOME_RECIPES = {
  "the Python recipe": PYTHON_RECIPE,
  "0.2.0's container recipe": Deno.readTextFileSync(`${RELEASED_DIRECTORY}/container.py`),
  "0.3.0's Python recipe": Deno.readTextFileSync(`${RELEASED_DIRECTORY}/through_run.py`),
};

for (const [name, recipe] of Object.entries(AT_HOME_RECIPES)) {
  registerTest(`${name} keeps the reports of concurrent writers, and signs off`, async () => {
    using home = await createUserHome();
    Deno.mkdirSync(`${home.dir}/.timmy`);
    writeAtomically(home.file, createPresence("", { concerns: ["from another writer"] }));
    Deno.chmodSync(home.file, 0o640);
    const otherWrites = Promise.all(
      [0, 1, 2, 3].map((index) => runUpdate(home.file, ["--event", `other ${index}`])),
    );
    const body = '    for index in range(8): report(event=f"own {index}")\n    input()';
    await using timmy = spawnProcess(buildPythonArgv(recipe + body), {
      env: home.env,
      input: otherWrites.then(() => "\n"),
    });
    assert.deepEqual(await timmy.exited, SILENT_SUCCESS);
    const { status, problems, presence } = await readSnapshot(home.file);
    assert.equal(status, "away");
    assert.deepEqual(problems, []);
    assert.equal(presence.current_focus, "Reading a diff");
    assert.equal(presence.recent_events.length, 13);
    assert.deepEqual(presence.concerns, ["from another writer"]);
    assert.deepEqual(presence.active_threads, [createThread("pr_review", "active", "#267")]);
    assert.equal(Deno.statSync(home.file).mode & 0o777, 0o640);
  });
}

const BLOCK_ASYNCIO =
  "    import asyncio, time\n    async def think(): time.sleep(60)\n    asyncio.run(think())";
const BLOCKED_PROGRAMS = [
  ...Object.entries(AT_HOME_RECIPES).map(([name, recipe]) => [name, buildPythonArgv(recipe + BLOCK_ASYNCIO)]),
  [
    "the Node recipe",
    buildNodeArgv(`${NODE_RECIPE}Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000);`),
  ],
];

for (const [name, argv] of BLOCKED_PROGRAMS) {
  withPrerequisites(argv[0])(
    `${name} stays home through a blocked event loop, and is away after SIGKILL`,
    async () => {
      using home = await createUserHome();
      const env = { ...home.env, TIMMY_PRESENCE_AWAY_AFTER: "3" };
      await using service = await startServiceProcess({ file: home.file, env });
      const client = await service.openFeed();
      await using timmy = spawnProcess(argv, { env });
      const first = await client.waitForFocus("Reading a diff");
      await client.waitForSnapshot(({ now }) => Date.parse(now) > Date.parse(first.away_at) + 500);
      const later = client.snapshots.slice(client.snapshots.indexOf(first));
      assert.deepEqual(later.filter(({ status }) => status !== "active"), []);
      await timmy.stop("SIGKILL");
      await client.waitForSnapshot(({ status }) => status === "away");
    },
  );
}

registerTest("the Python recipe reports any value, and puts none on a command line", async () => {
  using home = await createUserHome();
  installShim(home.dir, `echo "$*" >> ${home.dir}/arguments; exec ${PRODUCT_ARGV.join(" ")} "$@"`);
  const { code, stderr } = await startPythonRecipe(
    home,
    String.raw`
    Mood, Status = enum.Enum("Mood", {"A": "tired"}), enum.IntEnum("Status", "BLOCKED")
    report(event=("a\0b", "half \ud83d", "x" * 1_000_000), mood=Mood.A)
    report(event=float("nan"), concern={"exit": 1}, focus=OSError("s3cret"), mood=None)
    report(thread={"type": "issue", "ref": 9, "status": Status.BLOCKED})`,
  ).exited;
  const actual = readJson(home.file);
  assert.equal(code, 0);
  assert.doesNotMatch(stderr, /WARNING|rejected/);
  assert.equal(actual.current_focus, "s3cret");
  assert.equal(actual.mood, "tired");
  assert.deepEqual(actual.concerns, ["{'exit': 1}"]);
  assert.deepEqual(actual.active_threads[0], createThread("issue", "blocked", "9"));
  assert.deepEqual(listEvents(actual).map((event) => event.slice(-6)), [
    "nan",
    "xxxxx…",
    "half \ufffd",
    "a\0b",
    "review",
  ]);
  assert.doesNotMatch(Deno.readTextFileSync(`${home.dir}/arguments`), /s3cret|Reading/);
});

registerTest(
  "the Python recipe keeps the order of each thread and asyncio task, and does not wait for the lock",
  async () => {
    using home = await createUserHome();
    const { code, stderr } = await startPythonRecipe(
      home,
      String.raw`
    import fcntl
    path = os.path.expanduser("~/.timmy/presence.json")
    while not os.path.exists(path): time.sleep(0.01)
    async def send_reports(sender):
        for index in range(500):
            report(concern=f"{sender} {index}", focus="x" * 200)
            await asyncio.sleep(0)
    async def run_tasks(thread): await asyncio.gather(send_reports(thread + "0"), send_reports(thread + "1"))
    with open(path + ".lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        threads = [threading.Thread(target=asyncio.run, args=[run_tasks(name)]) for name in "ab"]
        for thread in threads: thread.start()
        for thread in threads: thread.join()`,
    ).exited;
    assert.equal(code, 0);
    assert.doesNotMatch(stderr, /WARNING|has held/);
    // Each eviction is logged, so the log shows every report.
    const evicted = [...stderr.matchAll(/evicted concern "(.*?)"/g)].map(([, concern]) => concern);
    const concerns = [...evicted, ...readJson(home.file).concerns.reverse()];
    for (const sender of ["a0", "a1", "b0", "b1"]) {
      const expected = Array.from({ length: 500 }, (_, index) => `${sender} ${index}`);
      assert.deepEqual(concerns.filter((concern) => concern.startsWith(sender)), expected);
    }
  },
);

const EXCEPTIONS = {
  'ValueError("s3cret")': { failure: "Stopped by ValueError", traceback: /ValueError: s3cret/ },
  "SystemExit(3)": { failure: "Stopped by SystemExit", traceback: /^$/ },
  "SystemExit(0)": { traceback: /^$/ },
  "KeyboardInterrupt": { traceback: /KeyboardInterrupt/ },
  "asyncio.CancelledError": { traceback: /CancelledError/ },
};

for (const [exception, { failure, traceback }] of Object.entries(EXCEPTIONS)) {
  registerTest(
    `the Python recipe reraises ${exception}, and reports ${failure ? "its type" : "no failure"}`,
    async () => {
      using home = await createUserHome();
      assert.match((await startPythonRecipe(home, `    raise ${exception}`).exited).stderr, traceback);
      assert.deepEqual(listEvents(readJson(home.file)), [failure ?? [], "Opened the review"].flat());
      assert.ok(isSignedOff(home.file));
    },
  );
}

registerTest(
  "the Python recipe delivers a report just before SIGKILL, and signs off while a forked child lives",
  async () => {
    using home = await createUserHome();
    const endChild = Promise.withResolvers();
    await using timmy = startPythonRecipe(
      home,
      String.raw`
    if os.fork() == 0:
        report(focus="Child")
        os.read(0, 1)
        os._exit(0)
    report(focus="Last")
    os.kill(os.getpid(), 9)`,
      { input: endChild.promise },
    );
    await waitUntil(() => readFocus(home.file) === "Last" && isSignedOff(home.file)).finally(() =>
      endChild.resolve("\n")
    );
    assert.match((await timmy.exited).stderr, /^WARNING.*no running stream\n$/);
  },
);

const REPORTING_PROGRAMS = {
  python3: (path) =>
    buildPythonArgv(
      `import os; os.environ["PATH"] = "${path}"\n${PYTHON_RECIPE}    report(event="x" * 999_999)\n    print("completed")`,
    ),
  node: (path) =>
    buildNodeArgv(
      `process.env.PATH = "${path}";\n${NODE_RECIPE}report({ event: "x".repeat(999_999) }); console.log("completed");`,
    ),
};

for (const [runtime, buildArgv] of Object.entries(REPORTING_PROGRAMS)) {
  withPrerequisites(runtime)(
    `the ${runtime} recipe logs a warning and continues if the stream exits, is killed or is missing`,
    async () => {
      for (const script of ["exit 2", "kill -9 $$", undefined]) {
        using home = await createUserHome(script);
        const { code, stdout, stderr } = await spawnProcess(buildArgv(script ? home.dir : "/nowhere"), {
          env: home.env,
        }).exited;
        assert.equal(code, 0, stderr);
        assert.equal(stdout, "completed\n");
        assert.match(stderr, /presence: /);
      }
    },
  );
}

withPrerequisites("node")(
  "the Node recipe lets the program exit, after it has delivered every report",
  async () => {
    using home = await createUserHome();
    const reports = "for (let index = 1; index <= 20_000; index++) report({ focus: `${index}` });";
    assert.deepEqual(
      await spawnProcess(buildNodeArgv(NODE_RECIPE + reports), { env: home.env }).exited,
      SILENT_SUCCESS,
    );
    assert.equal(readFocus(home.file), "20000");
    assert.ok(isSignedOff(home.file));
  },
);

/** Runs `argv` in `home`, and sends it a newline once the status is active. */
function runUntilActive({ dir, env, file }, argv) {
  const isActive = waitUntil(async () => (await readSnapshot(file)).status === "active");
  return spawnProcess(argv, { env, cwd: dir, input: isActive.then(() => "\n") }).exited;
}

registerTest("the README's program is home until it exits", async () => {
  using home = await createUserHome();
  const argv = buildPythonArgv(extractSnippet("../README.md", "subprocess.Popen"));
  const { code, stderr } = await runUntilActive(home, argv);
  assert.equal(code, 0, stderr);
  assert.equal(readFocus(home.file), "Reading a diff");
  assert.ok(isSignedOff(home.file));
});

registerTest("the README's lines wrap a loop, and report from within it", async () => {
  using home = await createUserHome();
  const [runLine, updateLine] = extractSnippet("../README.md", "python -m timmy", { python: "python3" })
    .split("\n");
  Deno.writeTextFileSync(
    `${home.dir}/timmy.py`,
    `import os; os.system(${JSON.stringify(updateLine)}); input()`,
  );
  await runUntilActive(home, ["sh", "-c", runLine]);
  assert.ok(isSignedOff(home.file));
});

withPrerequisites("curl")("the README's lines print the link and read the snapshot", async () => {
  using home = await createUserHome();
  await using service = await startServiceProcess({ content: createPresence("By curl"), env: home.env });
  const script = extractSnippet("../README.md", "curl", { 8023: service.port });
  const env = { ...home.env, TIMMY_PRESENCE_PORT: String(service.port) };
  const [link, snapshot] = (await spawnProcess(["sh", "-c", script], { env }).exited).stdout.split("\n");
  assert.equal(link, `http://127.0.0.1:${service.port}/?token=${service.token}`);
  assert.equal(JSON.parse(snapshot).presence.current_focus, "By curl");
});
