// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createPresence } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { countDescriptors, getMemoryMb, PRODUCT_ARGV } from "../support/process.ts";
import {
  formatRequest,
  openTcpSocket,
  sendRawRequest,
  startServiceProcess,
  UPGRADE_HEADERS,
} from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

const testOnLinux = withPrerequisites("linux");

/** Asserts that `service` returns to its initial descriptor count, still responds, and has logged no error. */
async function assertRecovery(service, timeoutMs) {
  await waitUntil(
    () => countDescriptors(service.pid) <= service.initialDescriptorCount,
    () => `${countDescriptors(service.pid)} descriptors to be ${service.initialDescriptorCount}`,
    timeoutMs,
  );
  assert.equal((await sendRawRequest(service.port, "/health")).status, 200);
  assert.match(service.stderr, /^\S+ status: active\n$/);
}

async function startMeasuredService(options = {}) {
  const service = await startServiceProcess({
    content: createPresence("valid", { padding: "x".repeat(200_000) }),
    args: ["--public"],
    ...options,
  });
  await service.openFeed();
  return Object.assign(service, { initialDescriptorCount: countDescriptors(service.pid) });
}

testOnLinux(
  "serveHttp times out a client that never completes its request or never reads the response",
  async () => {
    await using service = await startMeasuredService();
    const requestPrefixes = [
      "",
      "GET / HT",
      "GET / HTTP/1.1\r\n",
      formatRequest("/", { "Content-Length": 999 }, { method: "POST" }),
    ];
    const idleSockets = await Promise.all(requestPrefixes.map((text) => openTcpSocket(service.port, text)));
    const slowSockets = await Promise.all(
      requestPrefixes.slice(2).map((text) => openTcpSocket(service.port, `${text}X-Slow: `)),
    );
    const writeInterval = setInterval(() => slowSockets.forEach((socket) => socket.write("x")), 500);
    const pausedSockets = [];
    for (const requestCount of [2000, ...Array(40).fill(32)]) {
      pausedSockets.push(
        (await openTcpSocket(service.port, formatRequest("/snapshot.json").repeat(requestCount))).pause(),
      );
    }
    try {
      await waitUntil(() => countDescriptors(service.pid) > service.initialDescriptorCount + 5);
      await assertRecovery(service, 60_000);
      assert.ok(getMemoryMb(service.pid, "VmHWM") < 200, `${getMemoryMb(service.pid, "VmHWM")} MB`);
    } finally {
      clearInterval(writeInterval);
      for (const socket of [...idleSockets, ...slowSockets, ...pausedSockets]) socket.destroy();
    }
  },
);

testOnLinux("serveHttp responds to pipelined requests in order", async () => {
  await using service = await startServiceProcess();
  const requests = formatRequest("/health") + formatRequest("/nowhere") +
    formatRequest("/health", { Connection: "close" });
  const socket = await openTcpSocket(service.port, requests);
  await waitUntil(() => socket.destroyed);
  assert.deepEqual(socket.received.match(/(?<=HTTP\/1.1 )\d+/g), ["200", "404", "200"]);
});

testOnLinux("serveHttp leaks no descriptor when a client resets during the handshake", async () => {
  await using service = await startMeasuredService();
  const requests = [UPGRADE_HEADERS, { ...UPGRADE_HEADERS, "Sec-WebSocket-Key": "?" }, {}].map((headers) =>
    formatRequest("/ws", headers)
  );
  for (let index = 0; index < 600; index++) {
    const socket = await openTcpSocket(
      service.port,
      requests[index % 3].slice(0, index % 5 ? undefined : 40),
    );
    socket.resetAndDestroy();
  }
  await assertRecovery(service);
});

testOnLinux("serveHttp rejects malformed URLs, headers and methods", async () => {
  await using service = await startMeasuredService({ args: [] });
  const targets = [
    "//",
    "/%",
    "/%zz/ws",
    "*",
    "http://[",
    "http://a:b:c/",
    "/\x00",
    "/\xff",
    "@a/ws",
    `/${"a".repeat(70_000)}`,
  ];
  const headerSets = [{ Host: "[" }, { Host: "a b" }, { Host: "" }, { "Invalid Name": "x" }, {
    Big: "x".repeat(70_000),
  }];
  const requests = [{ Connection: "close" }, UPGRADE_HEADERS].flatMap((baseHeaders) => [
    ...targets.map((target) => formatRequest(target, baseHeaders)),
    ...headerSets.map((headers) =>
      formatRequest("/snapshot.json?token=wrong", { ...baseHeaders, ...headers })
    ),
    ...["TRACE", "CONNECT", "POST", "BREW"].map((method) => formatRequest("/ws", baseHeaders, { method })),
  ]);
  requests.push(
    "\x16\x03\x01\x02\x00\x01\r\n\r\n",
    formatRequest("/ws", { ...UPGRADE_HEADERS, "Sec-WebSocket-Key": "?" }),
  );
  for (const text of requests) {
    const socket = await openTcpSocket(service.port, text);
    await waitUntil(() => socket.destroyed, `the connection to close after ${text.slice(0, 60)}`);
    assert.match(socket.received, /^(HTTP\/1.1 4\d\d|$)/, text.slice(0, 60));
  }
  await assertRecovery(service);
});

testOnLinux(
  "serveHttp keeps the feed live while out of descriptors, and accepts again when some are free",
  async () => {
    await using service = await startMeasuredService({
      product: ["sh", "-c", 'ulimit -n 128; exec "$@"', "sh", ...PRODUCT_ARGV],
    });
    const client = await service.openFeed();
    for (const round of ["first", "second"]) {
      const sockets = await Promise.all(
        Array.from({ length: 200 }, () => openTcpSocket(service.port, formatRequest("/ws", UPGRADE_HEADERS))),
      );
      await waitUntil(() => countDescriptors(service.pid) >= 127);
      await waitUntil(() => service.stderr.includes("ulimit -n"));
      service.writeFile(createPresence(round));
      await client.waitForFocus(round);
      for (const socket of sockets) socket.destroy();
      const fetchHealth = () =>
        fetch(`${service.url}health`, { signal: AbortSignal.timeout(300) }).then(
          (response) => response.text(),
          () => false,
        );
      await waitUntil(fetchHealth, "a response from /health");
    }
    assert.deepEqual(client.problemCodes, []);
    assert.equal(client.closeCode, undefined);
    assert.equal(service.stderr.match(/ulimit -n/g)?.length, 1, service.stderr);
  },
);
