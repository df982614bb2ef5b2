import { Buffer } from "node:buffer";
import { createServer } from "node:http";
import process from "node:process";
import { watch } from "chokidar";
import { WebSocketServer } from "ws";
import { getResponseBody, reloadPresence, serializeSnapshot } from "./presence.js";

const file = process.argv[process.argv.indexOf("--file") + 1];
reloadPresence(file);

const server = createServer((request, response) => {
  response.setHeader("Content-Type", "application/json").end(getResponseBody(request.url));
});
const feed = new WebSocketServer({ server }).on(
  "connection",
  (client) => client.on("error", () => {}).send(serializeSnapshot()),
);

watch(file).on("all", () => {
  if (!reloadPresence(file)) return;
  const message = Buffer.from(serializeSnapshot());
  for (const client of feed.clients) client.send(message, { binary: false });
}).on("ready", () => {
  server.listen(0, "127.0.0.1", 16_384, () => console.log(`http://127.0.0.1:${server.address().port}/`));
});
