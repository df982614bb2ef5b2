import { Buffer } from "node:buffer";
import { timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Part } from "../presence/types.ts";

export type AuthPolicy =
  | { kind: "public" }
  /** With `sharedParts`, a client without a token is a guest. `hint` tells a denied client where the token is. */
  | { kind: "token"; token: string; hint: string; sharedParts?: Part[] };

/** Returns the role of the client that sent `request`, or the body of its 401 response. */
type Authorizer = (request: IncomingMessage) => "owner" | "guest" | { denial: string };

/** An unescaped "+" in a URL's query is decoded as a space, and a token read from a file ends in a newline. */
function encodeToken(token: string): Buffer {
  return Buffer.from(token.replaceAll(" ", "+").trimEnd());
}

/** Compares in constant time, so that timing reveals neither the content nor the length of `expected`. */
function isSameToken(actual: Buffer, expected: Buffer): boolean {
  const isSameLength = actual.length === expected.length;
  return timingSafeEqual(isSameLength ? actual : expected, expected) && isSameLength;
}

function getRequestTokens({ url = "", headers }: IncomingMessage): string[] {
  const queryStart = url.indexOf("?");
  return [
    queryStart < 0 ? null : new URLSearchParams(url.slice(queryStart)).get("token"),
    /^Bearer +(.+)/i.exec(headers.authorization ?? "")?.[1],
  ].filter((token): token is string => Boolean(token));
}

/** Only the token authorizes a request, because no header distinguishes a local program from a proxy. */
export function createAuthorizer(policy: AuthPolicy): Authorizer {
  if (policy.kind === "public") return () => "owner";
  const expected = encodeToken(policy.token);
  const hint = `Send it as ?token= or Authorization: Bearer. ${policy.hint}`;
  return (request) => {
    const tokens = getRequestTokens(request);
    if (tokens.some((token) => isSameToken(encodeToken(token), expected))) return "owner";
    if (tokens.length > 0) return { denial: `The token is invalid, or was changed. ${hint}` };
    return policy.sharedParts ? "guest" : { denial: `This route requires the token. ${hint}` };
  };
}
