// Runs the service as a process: its signals, auth policy, startup output and listen errors.
import {
  generateToken,
  getEnvironmentToken,
  loadTokenFile,
  locateTokenFile,
  TOKEN_VARIABLE,
} from "../file/token.ts";
import type { AuthPolicy } from "../server/auth.ts";
import { type ServiceOptions, startService } from "../service/service.ts";
import { describeOsError, getErrorCode } from "../util/os_error.ts";
import { keepDebuggerClosed, PROGRAM_VERSION } from "../util/runtime.ts";
import { type CliError, createUsageError, printLines, printLog } from "./output.ts";
import { getLinkCommand } from "./own_command.ts";
import { getPageUrls, type ServerCliOptions } from "./server_options.ts";

export interface RunServiceOptions extends ServerCliOptions, Pick<ServiceOptions, "source" | "publish"> {
  /** Printed after the page's URLs. */
  startupLines: string[];
  /** Requires no token unless `share` or the token variable is set. */
  isPublicByDefault?: boolean;
}

/** Installs the signal handlers, and returns a signal that aborts when the process should stop. */
export function createStopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"] as const) Deno.addSignalListener(name, () => controller.abort());
  // Deno resets the SIGHUP disposition that `nohup` sets, so detect `nohup` by its redirected output.
  const hasTerminal = Deno.stdout.isTerminal() || Deno.stderr.isTerminal();
  Deno.addSignalListener("SIGHUP", () => hasTerminal && controller.abort());
  keepDebuggerClosed();
  return controller.signal;
}

/** Returns the stored token, or a temporary one with a `warning` if the token file is unusable. */
async function resolveToken(): Promise<{ token: string; hint: string; warning?: string }> {
  // Denied clients read the hint, so it omits the `link` command, which needs the bind address.
  const hint = "It is in the link that the service printed at startup";
  const file = locateTokenFile();
  try {
    if (!file) throw new Error("there is no home directory");
    return { token: await loadTokenFile(file.path), hint: `${hint}, and in ${file.publicName}.` };
  } catch (error) {
    const cause = `${file ? `${file.path}: ` : ""}${describeOsError(error)}`;
    const warning = `The token cannot be saved (${cause}), so it is valid for this run only`;
    return { token: generateToken(), hint: `${hint}.`, warning: `${warning}; set ${TOKEN_VARIABLE} instead` };
  }
}

/** `printedToken` goes into the printed link. It is never a token that the owner has set. */
async function resolveAuthPolicy(
  options: RunServiceOptions,
): Promise<{ policy: AuthPolicy; printedToken?: string; warning?: string }> {
  const [ownerToken, sharedParts] = [getEnvironmentToken(), options.share];
  const restriction = ownerToken ? TOKEN_VARIABLE : sharedParts && "--share (TIMMY_PRESENCE_SHARE)";
  if (options.public && restriction) {
    throw createUsageError(`--public lets everyone read everything, but ${restriction} is set; remove one`);
  }
  if (options.public || (options.isPublicByDefault && !restriction)) return { policy: { kind: "public" } };
  if (ownerToken) {
    const hint = `It is the value of ${TOKEN_VARIABLE} that the service was started with.`;
    return { policy: { kind: "token", token: ownerToken, hint, sharedParts } };
  }
  const { token, hint, warning } = await resolveToken();
  return { policy: { kind: "token", token, hint, sharedParts }, printedToken: token, warning };
}

function formatLinkLines({ host, port, share }: ServerCliOptions, token?: string): string[] {
  const label = share ? "Private link, which with the token shows everything" : "Status page";
  const lines = getPageUrls(host, port, token).map((url) => `${label}: ${url}`);
  if (share) {
    const guestLabel = `Guest link to share, which shows ${["status", ...share].join(", ")}`;
    lines.push(...getPageUrls(host, port).map((url) => `${guestLabel}: ${url}?guest`));
  }
  if (getEnvironmentToken()) {
    const command = getLinkCommand(host, port);
    lines.push(`For the link with the token, run this with the same ${TOKEN_VARIABLE}: ${command}`);
  }
  return lines;
}

function createListenError(error: unknown, { host, port }: ServerCliOptions): CliError {
  const code = getErrorCode(error);
  const portHint = "choose another with --port, or use --port 0 for any free one";
  if (code === "EADDRINUSE") return createUsageError(`port ${port} is in use; ${portHint}`);
  if (code === "EACCES") return createUsageError(`port ${port} requires privileges; ${portHint}`);
  const hostHint = "give --host an address of this machine, such as 127.0.0.1 or 0.0.0.0";
  return createUsageError(`cannot listen on ${host} (${code}); ${hostHint}`);
}

/** Resolves when `signal` has aborted and the service has stopped. Throws a `CliError` if it cannot start. */
export async function runService(options: RunServiceOptions, signal: AbortSignal): Promise<void> {
  // The service handles untrusted input, and never spawns a process.
  Deno.permissions.revokeSync({ name: "run" });
  const { policy, printedToken, warning } = await resolveAuthPolicy(options);
  const serviceOptions = { ...options, policy, maxClients: options.maxViewers, writeLog: printLog };
  const { port, stopped } = await startService(serviceOptions, signal).catch((error) => {
    throw createListenError(error, options);
  });
  // Not awaited, because a full pipe must not block shutdown.
  printLines([
    ...formatLinkLines({ ...options, port }, printedToken),
    ...warning ? [warning] : [],
    ...options.startupLines,
    `timmy-presence ${PROGRAM_VERSION}`,
  ]);
  await stopped;
}
