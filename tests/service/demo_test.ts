// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { schema } from "../../lib/presence/schema.ts";
import { generateScenes, playDemo } from "../../lib/service/demo.ts";
import { startTestSource } from "../support/file_source.ts";

Deno.test("playDemo covers every mood and status within a minute, and then repeats", async () => {
  const seconds = [...generateScenes(300_000)].reduce((sum, scene) => sum + scene.seconds, 0);
  assert.ok(seconds <= 60);
  await using source = startTestSource();
  source.snapshots.length = 0;
  playDemo(source.file, 300_000, source.clock.signal);
  await source.clock.tickAsync(seconds * 1000 + 500);

  const getDistinctValues = (getValue) => [...new Set(source.snapshots.map(getValue))];
  assert.deepEqual(getDistinctValues(({ presence }) => presence?.mood), [
    ...schema.properties.mood.enum,
    undefined,
  ]);
  assert.deepEqual(getDistinctValues(({ status }) => status), ["active", "idle", "away", "unknown"]);
  assert.deepEqual(source.problemCodes, ["invalid", "not_json", "unknown_version", "missing"]);
  assert.ok(source.snapshots.some(({ presence, away_at }) => presence?.left_at === away_at));
  assert.equal(source.last.presence.mood, "focused");
});
