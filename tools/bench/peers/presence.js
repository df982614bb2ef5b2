// The logic that both peers share: read the file, validate it with ajv, and serialize the snapshot.
import { readFileSync } from "node:fs";
import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

const schema = JSON.parse(
  readFileSync(new URL("node_modules/schema.json", import.meta.url), "utf8"),
);
const validatePresence = addFormats(new Ajv()).compile(schema);
let lastText = "";
let presenceJson = "null";
let awayAtMs = 0;

/** Reads `file`, and returns true if it contains a valid document that differs from the previous one. */
export function reloadPresence(file) {
  try {
    const text = readFileSync(file, "utf8");
    if (text === lastText) return false;
    const presence = JSON.parse(text);
    if (!validatePresence(presence)) return false;
    [lastText, presenceJson, awayAtMs] = [
      text,
      JSON.stringify(presence),
      Date.parse(presence.liveness) + 300_000,
    ];
    return true;
  } catch {
    return false;
  }
}

export function serializeSnapshot() {
  const status = Date.now() > awayAtMs ? "away" : "active";
  const head = JSON.stringify({ type: "snapshot", now: new Date(), status, away_at: new Date(awayAtMs) });
  return `${head.slice(0, -1)},"presence":${presenceJson},"raw":null,"problems":[]}`;
}

export const getResponseBody = (url) => url.endsWith("/presence.json") ? presenceJson : serializeSnapshot();
