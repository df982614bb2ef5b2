import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { fresh } from "fresh";
// @ts-types="@types/negotiator"
import Negotiator from "negotiator";
import indexHtml from "../../static/index.html" with { type: "text" };
import styleCss from "../../static/style.css" with { type: "text" };
import { schema } from "../presence/schema.ts";
import { PAGE_SCRIPTS } from "./page_scripts.ts";
import { createEmptyResponse, createResponse, type HttpResponse } from "./response.ts";

const PAGE_HEADERS = {
  "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
    "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
  // The page's URL may contain the token.
  "Referrer-Policy": "no-referrer",
};

/** In order of preference. Browsers offer Brotli only over https and to localhost. */
const ENCODERS: Record<string, (text: string) => Uint8Array> = {
  br: brotliCompressSync,
  gzip: gzipSync,
  identity: Buffer.from,
};
const ENCODINGS = Object.keys(ENCODERS);

function negotiateEncoding(headers: IncomingHttpHeaders): string {
  // @ts-expect-error: negotiator documents `preferred`, but its type declarations omit it.
  return new Negotiator({ headers }).encoding(ENCODINGS, { preferred: ENCODINGS }) ?? "identity";
}

type AssetHandler = (requestHeaders: IncomingHttpHeaders) => HttpResponse;

/** The handler compresses `text` once per encoding, on the first request for it. */
function createAssetHandler(contentType: string, text: string, extraHeaders = {}): AssetHandler {
  const etag = `W/"${createHash("sha256").update(text).digest("base64url").slice(0, 12)}"`;
  const headers = { ...extraHeaders, "Cache-Control": "no-cache", "ETag": etag, "Vary": "Accept-Encoding" };
  const bodies: Record<string, Uint8Array> = {};
  return (requestHeaders) => {
    if (fresh(requestHeaders, { getHeader: (name) => name === "etag" ? etag : undefined })) {
      return createEmptyResponse(304, headers);
    }
    const encoding = negotiateEncoding(requestHeaders);
    const body = bodies[encoding] ??= ENCODERS[encoding](text);
    const encodingHeader = encoding === "identity" ? undefined : { "Content-Encoding": encoding };
    return createResponse(200, contentType, body, { ...headers, ...encodingHeader });
  };
}

/** The static routes. None reads from disk, because the presence file's directory holds private databases. */
export const ASSETS: Map<string, AssetHandler> = new Map([
  ["/", createAssetHandler("text/html", indexHtml, PAGE_HEADERS)],
  ["/style.css", createAssetHandler("text/css", styleCss)],
  ["/schema.json", createAssetHandler("application/json", JSON.stringify(schema, null, 2))],
]);
for (const [route, code] of Object.entries(PAGE_SCRIPTS)) {
  ASSETS.set(route, createAssetHandler("text/javascript", code));
}
