// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import {
  formatTimestamp,
  lacksTimeZone,
  parseTimestamp,
  parseUnixTime,
} from "../../lib/presence/timestamp.ts";

Deno.test("parseTimestamp reads every documented form", () => {
  const expectedByText = {
    "2026-03-18t21:47:12z": "2026-03-18T21:47:12Z",
    "2026-03-18 16:17:12-0530": "2026-03-18T21:47:12Z",
    "2026-03-18T22:47:12,5+01": "2026-03-18T21:47:12.500Z",
    "2026-03-18T21:47:59.99999999999999999Z": "2026-03-18T21:47:59.999Z",
    "2017-01-01T00:59:60+01:00": "2016-12-31T23:59:59Z",
    "2024-02-29T00:00:00Z": "2024-02-29T00:00:00Z",
    "2026-03-18T21:47:12Z\n": "2026-03-18T21:47:12Z",
    "2026-03-18T16:47-05:00": "2026-03-18T21:47:00Z",
    "20260318T214712Z": "2026-03-18T21:47:12Z",
    "2026-03-18 15:47:12.5 -0600 CST m=+0.000012": "2026-03-18T21:47:12.500Z",
    "2026-03-19 03:32:12 +0545 +0545": "2026-03-18T21:47:12Z",
    "Wed Mar 18 09:47:12 PM UTC 2026": "2026-03-18T21:47:12Z",
    "Wed 18 Mar 2026 12:47:12 AM UTC": "2026-03-18T00:47:12Z",
    "Wed 18 Mar 21:47:12 GMT 2026": "2026-03-18T21:47:12Z",
    "Wed Mar 18 22:47:12 2026 +0100": "2026-03-18T21:47:12Z",
    "1773870432.123": "2026-03-18T21:47:12.123Z",
    "0001-01-01T00:00:00Z": "0001-01-01T00:00:00Z",
  };
  for (const [text, expected] of Object.entries(expectedByText)) {
    assert.equal(formatTimestamp(parseTimestamp(text)), expected);
  }
});

Deno.test("parseTimestamp rejects an ambiguous or nonexistent time", () => {
  const texts = [
    "2026-03-18T21:47:12",
    "2026-03-18",
    "2026-02-29T00:00:00Z",
    "2026-13-01T00:00:00Z",
    "2026-03-18T24:00:00Z",
    "2026-03-18T21:47:60Z",
    "2026-03-18T21:47:12+24:00",
    "03/04/2026 21:47:12 UTC",
    "3/4/2026, 9:47:12 PM UTC",
    "2026-03-18T21:47:12+02:00Z",
    "2026-03-18 21:47:12 UTC+02",
    "2026-03-18 15:47:12 CST",
    "Mon Feb 30 21:47:12 UTC 2026",
    "Wed Mar 18 13:47:12 PM UTC 2026",
    "20260318",
    "2026031821",
    "20260318214712",
    "0000-01-01T00:00:00+01:00",
    "9999-12-31T23:59:59-01:00",
  ];
  for (const text of texts) assert.equal(parseTimestamp(text), null, text);
});

Deno.test("parseUnixTime accepts seconds or milliseconds in this century only", () => {
  const [start, end] = [Date.UTC(2000, 0), Date.UTC(2100, 0)];
  assert.equal(parseUnixTime(start / 1000), start);
  assert.equal(parseUnixTime(start), start);
  assert.equal(parseUnixTime(end / 1000 - 1), end - 1000);
  assert.equal(parseUnixTime(end - 1), end - 1);
  for (
    const count of [0, -1, 12345.6, start / 1000 - 1, end / 1000, start - 1, end, start * 1000, Infinity]
  ) {
    assert.equal(parseUnixTime(count), null, count);
  }
});

Deno.test("lacksTimeZone distinguishes a missing or abbreviated zone from other errors", () => {
  const zoneless = [
    "2026-03-18 21:47:12.5",
    "Wed Mar 18 21:47:12 2026",
    "Wed Mar 18 09:47:12 PM CEST 2026",
    "20260318T214712",
  ];
  assert.deepEqual(zoneless.filter((text) => !lacksTimeZone(text)), []);
  assert.deepEqual(["2026-02-30T10:00:00", "soon", "2026-03-18T21:47:12+25:00"].filter(lacksTimeZone), []);
});
