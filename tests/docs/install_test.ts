// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import config from "../../deno.json" with { type: "json" };
import { RUNTIME_FLAGS } from "../../tools/build.ts";
import { extractSnippet } from "../support/docs.ts";

Deno.test("the start task and the deno install command have the same runtime flags as the builds", () => {
  for (const line of [config.tasks.start, extractSnippet("install.md", "deno install")]) {
    assert.deepEqual(line.split(/\s+/).filter((arg) => /^--(allow|v8|no)-/.test(arg)), RUNTIME_FLAGS);
  }
});
