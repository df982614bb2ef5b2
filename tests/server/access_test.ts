// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createAuthorizer } from "../../lib/server/auth.ts";
import { createPresence, formatSecondsAgo } from "../support/files.ts";
import { startServiceInProcess } from "../support/in_process.ts";
import { createMarkedFileArbitrary, MARKER } from "../support/marked_files.ts";
import { PROPERTY_OPTIONS } from "../support/oracle.ts";
import { formatRequest, openTcpSocket, UPGRADE_HEADERS } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

const policy = { kind: "token", token: "r1ght+/=", hint: "" };

Deno.test("createAuthorizer denies every URL and header without the token, and never throws", async () => {
  const authorizeRequest = createAuthorizer(policy);
  const invalidToken = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.nat(policy.token.length - 1).map((length) => policy.token.slice(0, length)),
  );
  await fc.assert(
    fc.property(invalidToken, invalidToken, (queryToken, headerToken) => {
      const request = { url: `/ws?token=${queryToken}`, headers: { authorization: `Bearer ${headerToken}` } };
      assert.ok(authorizeRequest(request).denial);
    }),
    PROPERTY_OPTIONS,
  );
});

Deno.test("the server sends a guest no withheld data, on the feed or on either data route", async () => {
  const sharedParts = ["mood", "events"];
  await using service = await startServiceInProcess({ policy: { ...policy, sharedParts } });
  const owner = await service.openFeed();
  const guest = await openTcpSocket(service.port, formatRequest("/ws", UPGRADE_HEADERS));
  const responses = [];
  const arbitrary = createMarkedFileArbitrary(sharedParts, formatSecondsAgo(0));
  const samples = await Array.fromAsync(await fc.sample(arbitrary, { ...PROPERTY_OPTIONS, numRuns: 40 }));
  // A syntax error is reported only after a 1 s grace period, so the test includes just one.
  const contents = [...samples.filter((sample) => typeof sample !== "string"), `{"a": ${MARKER}}`];
  for (const [index, content] of contents.entries()) {
    service.writeFile(createPresence(`${MARKER} ${index}`));
    const previous = await owner.waitForFocus(`${MARKER} ${index}`);
    service.writeFile(content);
    await owner.waitForSnapshot((snapshot) => snapshot !== previous);
    for (const route of ["snapshot.json", "presence.json"]) {
      const response = await fetch(service.url + route);
      responses.push([...response.headers], await response.text());
    }
  }
  await waitUntil(() => guest.received.includes("not_json"));
  guest.destroy();
  assert.match(guest.received, /"event":"open"/);
  assert.ok(!(guest.received + responses.join()).includes(MARKER));
});

Deno.test("the guest feed sends no snapshot when only a withheld part changes", async () => {
  const initial = createPresence("one");
  await using service = await startServiceInProcess({
    content: initial,
    policy: { ...policy, sharedParts: ["mood"] },
  });
  const [owner, guest] = [await service.openFeed(), await service.openFeed("")];
  service.writeFile({ ...initial, current_focus: "two" });
  await owner.waitForFocus("two");
  service.writeFile({ ...initial, mood: "tired" });
  await guest.waitForSnapshot(({ presence }) => presence.mood === "tired");
  assert.equal(guest.snapshots.length, 2);
});
