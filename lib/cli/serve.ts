import { Command } from "commander";
import { formatRelayUrl, parseRelayUrls, type RelayConfig } from "../relay/config.ts";
import { addOptions, createEnvOption, createFileOption, formatExamples, resolveFilePath } from "./options.ts";
import { createUsageError } from "./output.ts";
import { getFirstUpdateCommand } from "./own_command.ts";
import type { RunServiceOptions } from "./run_service.ts";
import { createServerOptions, type ServerCliOptions } from "./server_options.ts";

interface ServeOptions extends ServerCliOptions {
  publish?: RelayConfig;
  from?: RelayConfig;
}

const SUMMARY = "Serve the presence file as a status page and a WebSocket feed (the default).";
const STARTUP_LINES_HINT =
  "to write one, copy the timmy-presence update command from the service's start-up lines, with its --file if it has one";

function parseRelayOption(urls: string): RelayConfig {
  const config = parseRelayUrls(urls);
  if ("reason" in config) throw createUsageError(config.reason);
  return config;
}

/** The imports are dynamic, so that other commands do not load the server, and a file source does not load NATS. */
async function createSource(
  { file, awayAfter, publish, from }: ServeOptions,
): Promise<Pick<RunServiceOptions, "source" | "startupLines">> {
  if (from && publish) {
    throw createUsageError(
      "--from (TIMMY_PRESENCE_FROM) cannot be used with --publish (TIMMY_PRESENCE_PUBLISH)",
    );
  }
  if (from) {
    const source = (await import("../relay/replica.ts")).createReplicaSource(from, awayAfter);
    return { source, startupLines: [`Subscribing to ${source.name}`] };
  }
  const { createFileSource } = await import("../service/file_source.ts");
  const path = resolveFilePath(file);
  const { command, hasPath } = getFirstUpdateCommand(path);
  // Clients must not see a local path.
  const onMissing = hasPath
    ? { hint: STARTUP_LINES_HINT }
    : { hint: `to write one, run: ${command}`, command };
  const startupLines = [`Watching ${path}`, `To write it, run: ${command}`];
  if (publish) startupLines.push(`Publishing to ${formatRelayUrl(publish)}`);
  return { source: createFileSource({ path, staleTimeoutMs: awayAfter, onMissing }), startupLines };
}

async function runServe(options: ServeOptions): Promise<void> {
  const { runService, createStopSignal } = await import("./run_service.ts");
  const signal = createStopSignal();
  await runService({ ...options, ...await createSource(options) }, signal);
}

export const serveCommand: Command = addOptions(new Command("serve"), [
  createFileOption(),
  ...createServerOptions(),
  createEnvOption(
    "--publish <urls>",
    "also publish the snapshot to NATS: nats://[USER:PASSWORD@]HOST:PORT[/KEY], or tls://",
    parseRelayOption,
  ),
  createEnvOption("--from <urls>", "serve the snapshot from that NATS key, not a file", parseRelayOption),
])
  .summary(SUMMARY)
  .description(
    `${SUMMARY}\nClients need the token: TIMMY_PRESENCE_TOKEN if set, or the one in the printed link.`,
  )
  .addHelpText(
    "after",
    formatExamples([
      "serve",
      "serve --host 0.0.0.0    # prints a link for your phone",
      "serve --share focus,mood    # guests see these without the token",
      "serve --publish nats://localhost:4222",
      "serve --from nats://localhost:4222 --port 8024",
    ]),
  )
  .action(runServe);
