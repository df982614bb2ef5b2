import { Command } from "commander";
import { getEnvironmentToken, locateTokenFile, readTokenFile, TOKEN_VARIABLE } from "../file/token.ts";
import { describeOsError } from "../util/os_error.ts";
import { addOptions, createParsedOption, formatExamples, parseUrl } from "./options.ts";
import { CliError, createUsageError, printLines } from "./output.ts";
import { createAddressOptions, getPageUrls, type ServerCliOptions } from "./server_options.ts";

const SUMMARY = "Print the owner's private link, with the token.";

function readStoredToken(): string | undefined {
  const path = locateTokenFile()?.path;
  try {
    return path && readTokenFile(path);
  } catch (error) {
    throw new CliError(`cannot read ${path}: ${describeOsError(error)}; run this as the service's user`, 1);
  }
}

async function runLink({ host, port, url }: ServerCliOptions & { url?: URL }): Promise<void> {
  if (port === 0 && !url) {
    throw createUsageError("--port (TIMMY_PRESENCE_PORT): expected the service's port, not 0");
  }
  const token = getEnvironmentToken() ?? readStoredToken();
  if (!token) throw new CliError(`no token yet; start the service as this user, or set ${TOKEN_VARIABLE}`, 1);
  url?.searchParams.set("token", token);
  await printLines(url ? [url.href] : getPageUrls(host, port, token));
}

export const linkCommand: Command = addOptions(new Command("link"), createAddressOptions())
  .addOption(createParsedOption("--url <url>", "the page's URL, in place of --host and --port", parseUrl))
  .summary(SUMMARY)
  .description(`${SUMMARY}\nRun it as the service's user, with the same --host and --port.`)
  .addHelpText("after", formatExamples(["link", "link --host 0.0.0.0    # for your phone"]))
  .action(runLink);
