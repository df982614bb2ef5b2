// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import {
  createPresence,
  createTempDirectory,
  encodeContent,
  listDirectory,
  readJson,
  writeAtomically,
} from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { getMemoryMb, PRODUCT_ARGV, runCli } from "../support/process.ts";
import {
  FILES_WITHOUT_REGISTRY,
  isSignedOff,
  QUICK_HEARTBEATS,
  readFocus,
  waitForHeartbeat,
} from "../support/run.ts";
import { waitUntil } from "../support/wait.ts";
import { listEvents, SILENT_SUCCESS } from "../support/writer.ts";

const formatLines = (reports) => reports.map((report) => `${JSON.stringify(report)}\n`).join("");
const createEventReports = (length) => Array.from({ length }, (_, index) => ({ event: `${index}` }));

const runStream = (file, input, options) => runCli(["stream", "--file", file], { input, ...options });

/** Starts `stream` with an open standard input, and waits for its first write. Nothing reads its standard error. */
async function startStream(file, ...flags) {
  const [command, ...args] = [...PRODUCT_ARGV, "stream", "--file", file, ...flags];
  const child = new Deno.Command(command, { args, stdin: "piped", stdout: "null", stderr: "piped" }).spawn();
  const writer = child.stdin.getWriter();
  const sendBytes = (bytes) => writer.write(bytes);
  const sendText = (text) => sendBytes(encodeContent(text));
  await sendText(formatLines([{ focus: "Started" }]));
  await waitUntil(() => readFocus(file) === "Started");
  const closeInput = () => writer.close().then(() => child.status);
  return {
    child,
    sendBytes,
    sendText,
    closeInput,
    [Symbol.asyncDispose]: () => child[Symbol.asyncDispose](),
  };
}

Deno.test("stream applies each line without waiting for more input, sends heartbeats, and signs off at the end", async () => {
  using home = createTempDirectory();
  await using stream = await startStream(home.file, ...QUICK_HEARTBEATS);
  await waitForHeartbeat(home.file);
  // The line arrives in two reads, split inside a UTF-8 sequence.
  const bytes = encodeContent(formatLines([{ focus: "é" }]));
  for (const part of [bytes.subarray(0, -4), bytes.subarray(-4)]) {
    await stream.sendBytes(part);
    await waitForHeartbeat(home.file);
  }
  await waitUntil(() => readFocus(home.file) === "é");
  assert.equal(isSignedOff(home.file), false);
  assert.equal((await stream.closeInput()).code, 0);
  assert.ok(isSignedOff(home.file));
  assert.deepEqual(listDirectory(home.dir), FILES_WITHOUT_REGISTRY);
});

Deno.test("stream applies 10,000 reports in order", async () => {
  using home = createTempDirectory();
  // Each eviction is logged, so the log shows every report.
  const reports = Array.from({ length: 10_000 }, (_, index) => ({ concern: `${index}` }));
  const { code, stderr } = await runStream(home.file, formatLines(reports));
  const evicted = [...stderr.matchAll(/evicted concern "(\d+)"/g)].map(([, concern]) => concern);
  assert.equal(code, 0);
  assert.deepEqual(
    [...evicted, ...readJson(home.file).concerns.reverse()],
    reports.map(({ concern }) => concern),
  );
});

Deno.test("stream accepts a byte order mark, blank lines, CRLF, an empty object and a last line without a newline", async () => {
  using home = createTempDirectory();
  const input = '\ufeff{"event": "a\u2028b"}\r\n\r\n \n{}\n{"event":\r"c"}';
  assert.deepEqual(await runStream(home.file, input), SILENT_SUCCESS);
  assert.deepEqual(listEvents(readJson(home.file)), ["c", "a\u2028b"]);
});

Deno.test("stream skips a malformed, oversized or incomplete line, and logs its number", async () => {
  using home = createTempDirectory();
  const createLine = (byteCount) => JSON.stringify({ event: "x".repeat(byteCount - '{"event":""}'.length) });
  const lines = [
    "[1]",
    "",
    "{'a': 1}",
    createLine(4 * 2 ** 20 + 1),
    createLine(4 * 2 ** 20),
    '{"event": "valid"}',
    '{"event": "inc',
  ];
  const { code, stdout, stderr } = await runStream(home.file, lines.join("\n"));
  assert.equal(code, 1);
  assert.equal(stdout, "");
  assert.deepEqual([...stderr.matchAll(/skipped line (\d+)/g)].map(([, number]) => number), [
    "1",
    "3",
    "4",
    "7",
  ]);
  assert.deepEqual(listEvents(readJson(home.file)).map((event) => event.slice(-5)), ["valid", "xxxx…"]);
});

Deno.test("stream logs a repeated invalid value once, writes the rest, and exits with 1", async () => {
  using home = createTempDirectory();
  const { code, stderr } = await runStream(
    home.file,
    formatLines([{ mood: "calm" }, {}, { mood: "calm", focus: "Written" }]),
  );
  assert.equal(code, 1);
  assert.match(stderr, /^timmy-presence: line 1 of standard input: rejected the mood: .*"calm".*\n$/);
  assert.equal(readFocus(home.file), "Written");
});

Deno.test("stream rejects only the report that exceeds the size limit", async () => {
  using home = createTempDirectory();
  const reports = [{ event: "a" }, { event: "rejected", thread: `issue:idle:${"x".repeat(300_000)}` }, {
    event: "b",
  }];
  const { code, stderr } = await runStream(home.file, formatLines(reports));
  assert.equal(code, 1);
  assert.match(stderr, /maximum of 256 KiB/);
  assert.deepEqual(listEvents(readJson(home.file)), ["b", "a"]);
});

Deno.test("stream logs a repeated write failure once, continues, and exits with 1", async () => {
  using home = createTempDirectory();
  await using stream = await startStream(home.file, ...QUICK_HEARTBEATS);
  writeAtomically(home.file, { version: 2 });
  // These are more than the pipe holds, so several writes have failed when the call returns.
  await stream.sendText(formatLines(createEventReports(20_000)));
  writeAtomically(home.file, createPresence());
  await stream.sendText(formatLines([{ focus: "Recovered" }]));
  assert.equal((await stream.closeInput()).code, 1);
  assert.equal((await stream.child.stderr.text()).match(/version is 2/g).length, 1);
  assert.equal(readFocus(home.file), "Recovered");
});

for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) {
  Deno.test(`on ${signal}, stream applies the lines in its pipe, signs off, and exits with 0`, async () => {
    using home = createTempDirectory();
    await using stream = await startStream(home.file);
    using lock = Deno.openSync(`${home.file}.lock`);
    lock.lockSync(true);
    for (const report of createEventReports(20)) await stream.sendText(formatLines([report]));
    stream.child.kill(signal);
    lock.unlockSync();
    assert.equal((await stream.child.status).code, 0);
    assert.equal(readJson(home.file).recent_events.length, 20);
    assert.ok(isSignedOff(home.file));
  });
}

for (const state of ["unread", "closed"]) {
  Deno.test(`stream continues when its standard error is ${state}`, async () => {
    using home = createTempDirectory();
    await using stream = await startStream(home.file);
    if (state === "closed") await stream.child.stderr.cancel();
    await stream.sendText("1\n".repeat(50_000) + formatLines([{ focus: "Continued" }]));
    assert.equal((await stream.closeInput()).code, 1);
    assert.equal(readFocus(home.file), "Continued");
    assert.ok(isSignedOff(home.file));
  });
}

withPrerequisites("linux")("stream skips a 300 MB line in bounded memory", async () => {
  using home = createTempDirectory();
  await using stream = await startStream(home.file);
  const initialMb = getMemoryMb(stream.child.pid, "VmHWM");
  const megabyte = new Uint8Array(1_000_000).fill(120);
  for (let count = 0; count < 300; count++) await stream.sendBytes(megabyte);
  await stream.sendText(`\n${formatLines([{ focus: "Continued" }])}`);
  await waitUntil(() => readFocus(home.file) === "Continued");
  assert.ok(getMemoryMb(stream.child.pid, "VmHWM") < initialMb + 100);
});

Deno.test("stream is an agent run, so only the last of two signs off", async () => {
  using home = createTempDirectory();
  await using _stream = await startStream(home.file);
  assert.deepEqual(await runStream(home.file, ""), SILENT_SUCCESS);
  assert.equal(isSignedOff(home.file), false);
});

Deno.test("stream reports a directory as standard input, and signs off", async () => {
  using home = createTempDirectory();
  const product = ["sh", "-c", 'exec "$@" < /', "sh", ...PRODUCT_ARGV];
  const { code, stderr } = await runStream(home.file, undefined, { product });
  assert.equal(code, 1);
  assert.match(stderr, /standard input cannot be read: .*directory/);
  assert.ok(isSignedOff(home.file));
});
