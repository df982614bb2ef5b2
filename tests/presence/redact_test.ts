// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parsePresence } from "../../lib/presence/parse.ts";
import { redactSnapshot, SHAREABLE_PARTS } from "../../lib/presence/redact.ts";
import { applyParseResult, createInitialState, createSnapshot } from "../../lib/presence/snapshot.ts";
import { encodeContent, example } from "../support/files.ts";
import { createMarkedFileArbitrary, MARKER } from "../support/marked_files.ts";
import { assertPassesSchema, PROPERTY_OPTIONS } from "../support/oracle.ts";

const NOW = { wallMs: Date.parse(example.liveness), monotonicMs: 0 };
const createOwnerSnapshot = (...files) =>
  createSnapshot(
    files.reduce(
      (state, file) => applyParseResult(state, parsePresence(encodeContent(file), NOW.wallMs), NOW),
      createInitialState(),
    ),
    NOW,
  );
const createGuestSnapshot = (snapshot, shared) =>
  JSON.parse(JSON.stringify(redactSnapshot(snapshot, shared)));

Deno.test("redactSnapshot keeps the status and the shared parts, and lists the withheld parts", () => {
  const { version, liveness, mood, concerns } = example;
  const owner = createOwnerSnapshot({ ...example, energy: 1, left_at: "never" });
  assert.deepEqual(createGuestSnapshot(owner, ["mood", "concerns"]), {
    ...owner,
    presence: { version, liveness, current_focus: "Working", mood, concerns },
    withheld: ["focus", "threads", "events"],
  });
  assert.deepEqual(createGuestSnapshot(owner, SHAREABLE_PARTS).presence, example);
});

Deno.test("redactSnapshot keeps a blank focus and a sign-off", () => {
  const { version, liveness } = example;
  const { presence, status } = createGuestSnapshot(
    createOwnerSnapshot({ ...example, current_focus: " \n", left_at: liveness }),
    [],
  );
  assert.deepEqual(presence, { version, liveness, left_at: liveness, current_focus: "" });
  assert.equal(status, "away");
});

Deno.test("redactSnapshot leaves no unshared text anywhere in its result", async () => {
  const cases = fc.subarray(SHAREABLE_PARTS).chain((shared) =>
    fc.tuple(
      fc.constant(shared),
      fc.array(createMarkedFileArbitrary(shared, example.liveness), { minLength: 1, maxLength: 3 }),
    )
  );
  await fc.assert(
    fc.property(cases, ([shared, files]) => {
      const owner = createOwnerSnapshot(...files);
      const guest = createGuestSnapshot(owner, shared);
      assert.match(JSON.stringify(owner), new RegExp(MARKER));
      assert.doesNotMatch(JSON.stringify(guest), new RegExp(MARKER, "i"));
      assert.equal(guest.status, owner.status);
      assert.deepEqual(
        guest.problems.map(({ code, path }) => ({ code, path })),
        owner.problems.map(({ code }) => ({ code, path: "" })),
      );
      if (guest.presence) assertPassesSchema(guest.presence);
    }),
    PROPERTY_OPTIONS,
  );
});
