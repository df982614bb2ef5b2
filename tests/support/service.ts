// @ts-nocheck: tests are untyped
import { once } from "node:events";
import { connect } from "node:net";
import { WebSocket } from "ws";
import { createTempDirectory, writeAtomically } from "./files.ts";
import { PRODUCT_ARGV, spawnProcess } from "./process.ts";
import { waitUntil } from "./wait.ts";

/** Opens a WebSocket client that records the feed's messages. Resolves when the first snapshot has arrived. */
export async function openFeed(url, options = {}) {
  const socket = new WebSocket(url, options);
  const client = {
    socket,
    snapshots: [],
    heartbeats: [],
    closeCode: undefined,
    get last() {
      return client.snapshots.at(-1);
    },
    get problemCodes() {
      return client.snapshots.flatMap(({ problems }) => problems.map(({ code }) => code));
    },
    waitForSnapshot: (condition, timeoutMs?) =>
      waitUntil(
        () => client.last && condition(client.last) && client.last,
        () => `${condition}; the last snapshot is ${JSON.stringify(client.last)?.slice(0, 600)}`,
        timeoutMs,
      ),
    waitForFocus: (focus, timeoutMs?) =>
      client.waitForSnapshot(({ presence }) => presence?.current_focus === focus, timeoutMs),
    waitForProblem: (code, timeoutMs?) =>
      client.waitForSnapshot(({ problems }) => problems[0]?.code === code, timeoutMs),
  };
  socket.on("message", (data) => {
    const message = JSON.parse(data);
    client[`${message.type}s`].push(message);
  });
  socket.on("close", (code) => client.closeCode = code);
  await once(socket, "message");
  socket.on("error", () => {});
  return client;
}

export const DATA_ROUTES = ["ws", "snapshot.json", "presence.json"];

export const UPGRADE_HEADERS = {
  "Connection": "Upgrade",
  "Upgrade": "websocket",
  "Sec-WebSocket-Version": "13",
  "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
};

export function formatRequest(path, headers = {}, { method = "GET", version = "1.1" } = {}) {
  const lines = Object.entries({ Host: "localhost", ...headers }).map(([name, value]) =>
    `${name}: ${value}\r\n`
  );
  return `${method} ${path} HTTP/${version}\r\n${lines.join("")}\r\n`;
}

/** Opens a TCP socket, writes `text`, and appends all incoming bytes to `socket.received`. */
export async function openTcpSocket(port, text = "", host = "127.0.0.1") {
  const socket = connect({ port, host });
  socket.received = "";
  socket.on("data", (data) => socket.received += data.toString("latin1"));
  await once(socket, "connect");
  socket.on("error", () => {}).write(text);
  return socket;
}

/** Sends one request without the normalization of `fetch`. Resolves with the status and the raw response. */
export async function sendRawRequest(port, path, headers = {}, options = {}) {
  const allHeaders = {
    Connection: "close",
    ...(path.split("?")[0].endsWith("/ws") ? UPGRADE_HEADERS : {}),
    ...headers,
  };
  const socket = await openTcpSocket(port, formatRequest(path, allHeaders, options), options.host);
  await waitUntil(
    () => socket.destroyed || /^HTTP\/1.1 101.*"problems"/s.test(socket.received),
    `a response to ${path}`,
  );
  socket.destroy();
  return { status: Number(socket.received.slice(9, 12)), text: socket.received };
}

/** Returns helpers that write the presence file and read the service on `port`. */
export function createServiceClient(port, file, token = undefined) {
  const url = `http://127.0.0.1:${port}/`;
  const query = token ? `?token=${encodeURIComponent(token)}` : "";
  return {
    file,
    port,
    url,
    token,
    query,
    writeFile: (content) => writeAtomically(file, content),
    fetchSnapshot: async () => (await fetch(`${url}snapshot.json${query}`)).json(),
    openFeed: (feedQuery = query, options = {}) => openFeed(`${url}ws${feedQuery}`, options),
  };
}

/** Spawns the service, by default on a free port and a temporary file. Use it with `await using`. */
export async function startServiceProcess(
  {
    content = undefined,
    file = undefined,
    args = [],
    command = "serve",
    port = 0,
    product = PRODUCT_ARGV,
    ...options
  } = {},
) {
  const home = createTempDirectory(content);
  file ??= home.file;
  const program = spawnProcess(
    [...product, command, "--file", file, "--port", String(port), ...args],
    options,
  );
  const stopAndRemove = async () => {
    await program.stop();
    home[Symbol.dispose]();
  };
  const link = await waitUntil(
    () => /http:\S+/.exec(program.stdout)?.[0],
    () => `a link: ${program.stderr}`,
    30_000,
  )
    .catch((error) => stopAndRemove().then(() => Promise.reject(error)));
  const token = new URL(link).searchParams.get("token") ?? options.env?.TIMMY_PRESENCE_TOKEN;
  return Object.assign(program, createServiceClient(Number(new URL(link).port), file, token), {
    dir: home.dir,
    link,
    [Symbol.asyncDispose]: stopAndRemove,
  });
}
