// The options of `serve`, `demo` and `link`, and the page URLs that follow from them.
import { Option } from "commander";
import { SHAREABLE_PARTS } from "../presence/redact.ts";
import type { Part } from "../presence/types.ts";
import {
  createAwayAfterOption,
  createEnvOption,
  createIntegerParser,
  createParsedOption,
  type FileOptions,
  parseNonBlank,
} from "./options.ts";
import { createUsageError } from "./output.ts";

export interface ServerCliOptions extends FileOptions {
  host: string;
  port: number;
  share?: Part[];
  public?: true;
  maxViewers: number;
}

const SHARE_CHOICES = `${SHAREABLE_PARTS.join(",")}, or status alone`;

const parsePort = createIntegerParser(0, 65535);
const parseLimit = createIntegerParser(1, 10_000_000);
/** Accepts an IPv6 address with or without brackets. */
const parseHost = (text: string): string => parseNonBlank(text).replace(/^\[(.*)\]$/, "$1");

function parseParts(text: string, previous?: Part[]): Part[] {
  if (previous) throw createUsageError("expected once, with comma-separated parts: --share focus,mood");
  const names = text.split(",").map((name) => name.trim());
  if (names.every((name) => [...SHAREABLE_PARTS, "status"].includes(name))) {
    return SHAREABLE_PARTS.filter((part) => names.includes(part));
  }
  throw createUsageError(`expected a comma-separated subset of ${SHARE_CHOICES}`);
}

export function createAddressOptions(): Option[] {
  return [
    createEnvOption("--host <address>", "the address to listen on", parseHost).default("127.0.0.1"),
    createEnvOption("--port <number>", "the port; 0 for any free one", parsePort).default(8023),
  ];
}

export function createServerOptions(): Option[] {
  return [
    createAwayAfterOption(),
    ...createAddressOptions(),
    createEnvOption("--share <parts>", `what guests see: any of ${SHARE_CHOICES}`, parseParts),
    new Option("--public", "let everyone read everything, without a token"),
    createParsedOption("--max-viewers <number>", "the WebSocket client limit", parseLimit).default(20_000),
  ];
}

/** Returns `host` as URL hosts. A wildcard address, which no other device can open, expands to the interfaces. */
function getReachableHosts(host: string): string[] {
  if (host !== "0.0.0.0" && host !== "::") return [host.includes(":") ? `[${host}]` : host];
  const addresses = Deno.networkInterfaces()
    .filter(({ family, address }) => family === "IPv4" && !/^(127|169\.254)\./.test(address))
    .map(({ address }) => address);
  return addresses.length > 0 ? addresses : ["127.0.0.1"];
}

export function getPageUrls(host: string, port: number, token?: string): string[] {
  const query = token ? `?token=${encodeURIComponent(token)}` : "";
  return getReachableHosts(host).map((address) => `http://${address}:${port}/${query}`);
}
