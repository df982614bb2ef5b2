import assert from "node:assert/strict";
import { ROOT } from "./process.ts";

/**
 * Returns the only fenced code block of `docs/<page>` that contains `marker`.
 * `replacements` maps substrings of the block to the test's own ports and paths; each key must occur.
 */
export function extractSnippet(
  page: string,
  marker: string,
  replacements: Record<string, string> = {},
): string {
  const blocks = [...Deno.readTextFileSync(`${ROOT}docs/${page}`).matchAll(/^```\w+\n(.*?)^```/gms)]
    .map(([, code]) => code)
    .filter((code) => code.includes(marker));
  assert.equal(blocks.length, 1, `${blocks.length} code blocks in ${page} contain "${marker}"; expected 1`);
  return Object.entries(replacements).reduce((code, [substring, replacement]) => {
    assert.ok(code.includes(substring), `"${substring}" does not occur in this code block:\n${code}`);
    return code.replaceAll(substring, replacement);
  }, blocks[0]);
}
