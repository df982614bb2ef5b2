import { Buffer } from "node:buffer";
import { type IncomingMessage, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";

type Headers = Record<string, string | number>;

export interface HttpResponse {
  status: number;
  headers: Headers;
  body?: Uint8Array;
}

const COMMON_HEADERS = {
  // Also on errors, so that a page of another origin can distinguish a 401 from a network failure.
  "Access-Control-Allow-Origin": "*",
  "Cache-Control": "no-store",
  // Shorter than the server's idle timeout, so that a client does not reuse a closing connection.
  "Keep-Alive": "timeout=5",
  "X-Content-Type-Options": "nosniff",
};

export function createEmptyResponse(status: number, headers: Headers): HttpResponse {
  return { status, headers: { ...COMMON_HEADERS, ...headers } };
}

export function createResponse(
  status: number,
  type: string,
  body: Uint8Array,
  extra?: Headers,
): HttpResponse {
  const content = { "Content-Type": `${type}; charset=utf-8`, "Content-Length": body.length };
  return { status, headers: { ...COMMON_HEADERS, ...content, ...extra }, body };
}

export function createTextResponse(status: number, message: string, headers?: Headers): HttpResponse {
  return createResponse(status, "text/plain", Buffer.from(`${message}\n`), headers);
}

/** Responds on the raw socket to a rejected WebSocket handshake, or to a request that offers HTTP/2. */
export function declineUpgrade(request: IncomingMessage, socket: Duplex, response: HttpResponse): void {
  socket.on("error", () => {}).resume();
  const headers: Headers = { ...response.headers, Connection: "close", Date: new Date().toUTCString() };
  delete headers["Keep-Alive"];
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.write(`HTTP/1.1 ${response.status} ${STATUS_CODES[response.status]}\r\n${lines.join("")}\r\n`);
  if (response.body && request.method !== "HEAD") socket.write(response.body);
  socket.end(() => socket.destroy());
}
