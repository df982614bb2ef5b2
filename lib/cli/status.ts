import { Command, Option } from "commander";
import { connect, type View } from "../client/client.ts";
import { formatRelativeTime, formatSingleLine, formatThreadType, sanitizeLists } from "../client/format.ts";
import { getLabels, isHome } from "../client/labels.ts";
import { readWithRetry } from "../file/read.ts";
import { getEnvironmentToken, TOKEN_VARIABLE } from "../file/token.ts";
import {
  applyParseResult,
  createInitialState,
  createSnapshot,
  createSourceLostSnapshot,
  findPastLiveness,
} from "../presence/snapshot.ts";
import { formatTimestamp } from "../presence/timestamp.ts";
import type { Snapshot, Status } from "../presence/types.ts";
import { readClock } from "../util/timers.ts";
import { hasPausedRun } from "../writer/run_writer.ts";
import {
  addOptions,
  createAwayAfterOption,
  createFileOption,
  createParsedOption,
  type FileOptions,
  formatExamples,
  parseUrl,
  resolveFilePath,
} from "./options.ts";
import { escapeControls, printLines, writeLines } from "./output.ts";
import { getFirstUpdateCommand } from "./own_command.ts";

/** A row with no text is not printed. */
type Row = [label: string, text: string | null | undefined];

interface StatusResult {
  snapshot: Snapshot;
  /** Rows that explain why Timmy is not home. */
  diagnostics: Row[];
}

const ANSI_COLORS: Record<Status, number> = { active: 32, idle: 36, away: 31, unknown: 33 };
const MAX_TEXT_LENGTH = 320;
const CLOCK_HINT = "the writer's clock and time zone, unless the file was only copied or touched then";
const PAUSED_HINT = "paused, although a run is alive, because there has been no report within its --patience";

function formatAge(timestamp: string, { now }: Snapshot): string {
  return formatRelativeTime(Date.parse(now) - Date.parse(timestamp)).text;
}

async function readFileStatus(path: string, staleTimeoutMs?: number): Promise<StatusResult> {
  const { content, parsed } = await readWithRetry(path);
  const now = readClock();
  const state = applyParseResult(createInitialState(staleTimeoutMs), parsed, now);
  const snapshot = createSnapshot(state, now);
  const pausedRow: Row = [
    "Heartbeats",
    content.kind === "bytes" && hasPausedRun(path, content.bytes) ? PAUSED_HINT : null,
  ];
  if (isHome(snapshot.status)) return { snapshot, diagnostics: [pausedRow] };
  if (content.kind === "missing") {
    return { snapshot, diagnostics: [["File", path], ["To write it", getFirstUpdateCommand(path).command]] };
  }
  if (content.kind === "unreadable") return { snapshot, diagnostics: [["File", path]] };

  const formatWithAge = (timestamp: string): string => `${timestamp} (${formatAge(timestamp, snapshot)})`;
  const liveness = parsed.kind === "invalid" ? parsed.validFields.liveness : snapshot.presence?.liveness;
  const diagnostics: Row[] = [
    ["File", `${path}, last changed ${formatWithAge(formatTimestamp(content.changedAtMs))}`],
    ["Liveness", liveness && formatWithAge(liveness)],
    ["Likely cause", liveness && findPastLiveness(state, liveness, content.changedAtMs) && CLOCK_HINT],
    pausedRow,
  ];
  return { snapshot, diagnostics };
}

/** Deno sends loopback requests, with their token, to `http_proxy`. It reads NO_PROXY at its first request. */
function excludeLoopbackFromProxy(): void {
  const excludedHosts = Deno.env.get("NO_PROXY") ?? Deno.env.get("no_proxy") ?? "";
  const loopbackHosts = "localhost,localhost.,127.0.0.0/8,0.0.0.0,::1,::,::ffff:127.0.0.0/104";
  if (excludedHosts.trim() !== "*") Deno.env.set("NO_PROXY", `${loopbackHosts},${excludedHosts}`);
}

async function fetchServiceStatus(url: URL): Promise<StatusResult> {
  excludeLoopbackFromProxy();
  const token = url.searchParams.get("token") || getEnvironmentToken();
  const controller = new AbortController();
  const { snapshot, connection } = await new Promise<View>((resolve) =>
    connect(url, resolve, { token, signal: controller.signal })
  );
  controller.abort();
  if (snapshot && Array.isArray(snapshot.problems)) return { snapshot, diagnostics: [] };

  const cause = token ? "rejected the token" : "requires a token";
  const message = connection === "denied"
    ? `${url.host} ${cause}; pass the complete link to --url, or set ${TOKEN_VARIABLE}`
    : `the service at ${url.host} is unreachable; check that it is running, and the value of --url`;
  return { snapshot: createSourceLostSnapshot(message, Date.now()), diagnostics: [] };
}

function formatStatusLines({ snapshot, diagnostics }: StatusResult, useColor: boolean): string[] {
  const { status, presence, problems } = snapshot;
  const labels = getLabels({ snapshot, connection: "live" });
  const { threads, concerns, events: [event] } = sanitizeLists(presence);
  const threadTexts = threads.map(({ type, ref, status }) => `${ref} (${formatThreadType(type)}, ${status})`);
  const checkHint = problems.length > 1 ? " (`timmy-presence check` lists all)" : "";
  const rows: Row[] = [
    [labels.caption || "Focus", presence && labels.headline],
    [labels.threadsTitle, threadTexts.join(", ")],
    [labels.concernsTitle, concerns.join("; ")],
    ["Last event", event && `${event.event} (${formatAge(event.timestamp, snapshot)})`],
    ["Problem", problems[0] && problems[0].message + checkHint],
  ];
  const truncatedRows = rows.map(([label, text]) => [label, text && formatSingleLine(text, MAX_TEXT_LENGTH)]);
  const heading = `${labels.status} (${status})`;
  const summary = [
    useColor ? `\x1b[1;${ANSI_COLORS[status]}m${heading}\x1b[0m` : heading,
    escapeControls(labels.mood),
    presence && `${labels.liveness.toLowerCase()} ${formatAge(presence.liveness, snapshot)}`,
  ];
  return [
    summary.filter(Boolean).join(", "),
    ...[...truncatedRows, ...diagnostics].filter(([, text]) => text).map((row) =>
      escapeControls(row.join(": "))
    ),
  ];
}

async function runStatus(options: FileOptions & { url?: URL; json?: true }): Promise<void> {
  const { file, awayAfter, url, json } = options;
  const result = await (url ? fetchServiceStatus(url) : readFileStatus(resolveFilePath(file), awayAfter));
  const useColor = Deno.stdout.isTerminal() && !Deno.env.get("NO_COLOR");
  if (json) await printLines([JSON.stringify(result.snapshot)]);
  else await writeLines(Deno.stdout, formatStatusLines(result, useColor));
  Deno.exitCode = isHome(result.snapshot.status) ? 0 : 1;
}

export const statusCommand: Command = addOptions(new Command("status"), [
  createFileOption(),
  createAwayAfterOption(),
  createParsedOption("--url <link>", "query a running service instead of reading the file", parseUrl),
  new Option("--json", "print the snapshot as JSON"),
])
  .description("Print whether Timmy is home; if not, print the cause and exit 1.")
  .addHelpText(
    "after",
    formatExamples([
      "status",
      "status --json | jq .presence.mood",
      'status --url "http://127.0.0.1:8023/?token=…"',
    ]),
  )
  .action(runStatus);
