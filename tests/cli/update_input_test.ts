// @ts-nocheck: tests are untyped
// How `update` parses standard input and its command line.
import assert from "node:assert/strict";
import { createPresence, createTempDirectory, example, listDirectory, readJson } from "../support/files.ts";
import { PRODUCT_ARGV, runCli } from "../support/process.ts";
import { assertUpdateFails, createThread, listEvents, runUpdate, SILENT_SUCCESS } from "../support/writer.ts";

const runWithJsonOptions = (file, input, ...args) => runUpdate(file, ["--options-stdin", ...args], { input });

Deno.test("update --options-stdin accepts every write option, and any text", async () => {
  const active_threads = ["#1", "12345678901234567890", "kept"].map((ref) =>
    createThread("issue", "idle", ref)
  );
  using home = createTempDirectory(
    createPresence("Old", { mood: "tired", active_threads, concerns: ["a", "b"] }),
  );
  const input =
    `{"focus": "--leave\\u0000 \\ud83d", "mood": null, "event": ["one", 2.0, null], "concern": "c",
    "drop_thread": "#1", "drop-thread": [12345678901234567890], "drop_concern": "a", "thread": "research:active:x", "leave": true}`;
  assert.deepEqual(await runWithJsonOptions(home.file, input), SILENT_SUCCESS);
  const actual = readJson(home.file);
  assert.equal(actual.current_focus, "--leave\0 \ufffd");
  assert.equal(actual.mood, "tired");
  assert.deepEqual(actual.concerns, ["c", "b"]);
  assert.equal(actual.left_at, actual.liveness);
  assert.deepEqual(listEvents(actual), ["2.0", "one"]);
  assert.deepEqual(actual.active_threads.map(({ ref }) => ref), ["x", "kept"]);
});

Deno.test("update --options-stdin rejects an unknown key or an invalid value, and writes the rest", async () => {
  const invalidOptions = [
    { file: "/tmp/x" },
    { focus: ["a"] },
    { focus: true },
    { leave: "yes" },
    { concern: [{}] },
    { mood: "calm" },
    { thread: "#1" },
    { thread: { type: "issue", ref: "#1" } },
    { thread: { type: "issue", ref: " ", status: "idle" } },
  ];
  for (const options of invalidOptions) {
    using home = createTempDirectory(createPresence("Old"));
    const { code, stderr } = await runWithJsonOptions(home.file, { ...options, event: "Kept" });
    const { liveness, ...actual } = readJson(home.file);
    assert.equal(code, 1);
    assert.deepEqual(actual, {
      version: 1,
      current_focus: "Old",
      recent_events: [{ timestamp: liveness, event: "Kept" }],
    });
    assert.match(stderr, new RegExp(`^timmy-presence: rejected the .*${Object.keys(options)[0]}.*\\n$`));
  }
});

Deno.test("update truncates megabytes of text from either JSON input, with a warning and exit code 0", async () => {
  const long = "x".repeat(4_000_000);
  for (const [flag, input] of [["--options-stdin", { focus: long }], ["--stdin", { current_focus: long }]]) {
    using home = createTempDirectory();
    const { code, stderr } = await runUpdate(home.file, [flag], { input });
    assert.equal(code, 0);
    assert.match(stderr, /truncated to 4 KiB/);
    assert.equal(readJson(home.file).current_focus, `${"x".repeat(4091)}…`);
  }
});

Deno.test("update --options-stdin is a usage error with --stdin, with a write option, or without an object", async () => {
  using home = createTempDirectory();
  const cases = [[{}, "--stdin"], [{}, "--focus", ""], [{}, "--leave"], [{}, "--drop-thread", "a"], ["[]"]];
  for (const [input, ...args] of cases) {
    assert.equal((await runWithJsonOptions(home.file, input, ...args)).code, 2);
    assert.deepEqual(listDirectory(home.dir), []);
  }
});

Deno.test("update --stdin writes nothing for invalid input, an invalid required field or a result over a limit", async () => {
  using home = createTempDirectory(example);
  const cases = [
    ["", /empty/],
    ["{'a': 1}", /line 1, column 2/],
    ["[1]", /expected a JSON object/],
    [{ current_focus: 5 }, /current_focus is 5/],
    [{ current_focus: [] }, /current_focus is \[\]/],
    [{ version: 2 }, /version is 2/],
    [{ version: null }, /version is null/],
    [{ x: "x".repeat(4 * 2 ** 20) }, /standard input .*(4194304 bytes|4 MiB)/],
    [{ x: "x".repeat(262_000) }, /resulting file would exceed the maximum of 256 KiB/],
    [`{"x":${"[".repeat(32)}${"]".repeat(32)}}`, /nest.*32/],
  ];
  for (const [input, cause] of cases) await assertUpdateFails(home.file, 2, cause, ["--stdin"], { input });
});

Deno.test("update --stdin reports a directory as standard input in one line", async () => {
  using home = createTempDirectory(example);
  const product = ["sh", "-c", 'exec "$@" < /', "sh", ...PRODUCT_ARGV];
  await assertUpdateFails(home.file, 2, /standard input cannot be read: .*directory/, ["--stdin"], {
    product,
  });
});

Deno.test("update --stdin ignores left_at, with a warning that names --leave", async () => {
  using home = createTempDirectory();
  const { code, stderr } = await runUpdate(home.file, ["--stdin"], { input: { left_at: new Date() } });
  assert.equal(code, 0);
  assert.match(stderr, /--leave/);
  assert.equal(readJson(home.file).left_at, undefined);
});

Deno.test("an option in the position of a value is a usage error", async () => {
  using home = createTempDirectory();
  const commandLines = [
    "update --focus --leave",
    "update --event --mood tired",
    "update --concern -h",
    "run --focus --leave -- true",
    "run --focus -- true",
  ];
  for (const [command, ...args] of commandLines.map((line) => line.split(" "))) {
    const { code, stderr } = await runCli([command, "--file", home.file, ...args]);
    assert.equal(code, 2);
    assert.match(stderr, /has no value before/);
    assert.deepEqual(listDirectory(home.dir), []);
  }
});

Deno.test("any other value that begins with a dash is text", async () => {
  using home = createTempDirectory();
  for (
    const args of [["--focus=--leave"], ["--focus", "-5 degrees"], ["--focus", "--leave now"], [
      "--focus",
      "-V",
    ]]
  ) {
    await runUpdate(home.file, args);
    assert.equal(readJson(home.file).current_focus, args.at(-1).replace("--focus=", ""));
    assert.equal(readJson(home.file).left_at, undefined);
  }
  assert.equal((await runCli(["run", "--file", home.file, "--", "true", "--focus", "--leave"])).code, 0);
});

Deno.test("update --options-stdin accepts a thread as an object, alone or in an array", async () => {
  using home = createTempDirectory();
  await runWithJsonOptions(home.file, { thread: createThread("issue", "active", 9) });
  const input = { thread: [createThread("PR review", "Blocked", "a:b"), "research:idle:c"] };
  assert.deepEqual(await runWithJsonOptions(home.file, input), SILENT_SUCCESS);
  assert.deepEqual(readJson(home.file).active_threads, [
    createThread("research", "idle", "c"),
    createThread("pr_review", "blocked", "a:b"),
    createThread("issue", "active", "9"),
  ]);
});
