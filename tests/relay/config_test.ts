// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { formatRelayUrl, parseRelayUrls } from "../../lib/relay/config.ts";

const URL_LIST = "tls://me:p%40ss,w@a:1, nats://[::1]:2/den.one/,nats://a:1";

Deno.test("parseRelayUrls defaults the port and the key", () => {
  const expected = { servers: ["a:4222"], key: "timmy", isTls: false, credentials: {} };
  assert.deepEqual(parseRelayUrls("nats://a"), expected);
});

Deno.test("parseRelayUrls merges a URL list into distinct servers, one key and one set of credentials", () => {
  assert.deepEqual(parseRelayUrls(URL_LIST), {
    servers: ["a:1", "[::1]:2"],
    key: "den.one",
    isTls: true,
    credentials: { user: "me", pass: "p@ss,w" },
  });
});

Deno.test("parseRelayUrls treats a user name without a password as a token", () => {
  assert.deepEqual(parseRelayUrls("nats://t0ken@a").credentials, { token: "t0ken" });
});

Deno.test("parseRelayUrls rejects a malformed or ambiguous URL without quoting it", () => {
  const cases = [
    ["", /nats:\/\/HOST:PORT/],
    ["http://s3cret@a", /nats:\/\/HOST:PORT/],
    ["nats://s3cret@a,b", /commas/],
    ["nats://me:123/s3cret@a", /%2F/],
    ["nats://s3cret?x@a", /%3F/],
    ["nats://me:s3cret%@a", /%25/],
    ["nats://a/s3cret.*", /not a valid key/],
    ["nats://a/one,nats://b/two", /different keys/],
    ["nats://s3cret@a,nats://other@b", /different credentials/],
  ];
  for (const [text, expectedReason] of cases) {
    assert.match(parseRelayUrls(text).reason, expectedReason);
    assert.doesNotMatch(parseRelayUrls(text).reason, /s3cret/);
  }
});

Deno.test("formatRelayUrl omits the credentials", () => {
  assert.equal(formatRelayUrl(parseRelayUrls(URL_LIST)), "tls://a:1,tls://[::1]:2/den.one");
});
