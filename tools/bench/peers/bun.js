import { watch } from "node:fs";
import { basename, dirname } from "node:path";
import { getResponseBody, reloadPresence, serializeSnapshot } from "./presence.js";

const file = Bun.argv[Bun.argv.indexOf("--file") + 1];
reloadPresence(file);

const server = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch(request, server) {
    if (request.url.endsWith("/ws") && server.upgrade(request)) return;
    return new Response(getResponseBody(request.url), { headers: { "Content-Type": "application/json" } });
  },
  websocket: {
    open(client) {
      client.subscribe("presence");
      client.send(serializeSnapshot());
    },
    message() {},
  },
});

watch(
  dirname(file),
  (_kind, name) =>
    name === basename(file) && reloadPresence(file) && server.publish("presence", serializeSnapshot()),
);
console.log(server.url.href);
