import { Command } from "commander";
import { DEFAULT_STALE_TIMEOUT_MS } from "../presence/timestamp.ts";
import { playDemo } from "../service/demo.ts";
import { addOptions, createFileOption, formatExamples } from "./options.ts";
import { createServerOptions, type ServerCliOptions } from "./server_options.ts";

async function runDemo(options: ServerCliOptions): Promise<void> {
  const { createFileSource } = await import("../service/file_source.ts");
  const { runService, createStopSignal } = await import("./run_service.ts");
  const signal = createStopSignal();
  const playback = new AbortController();
  const directory = Deno.makeTempDirSync({ prefix: "timmy-demo-" });
  const file = `${directory}/presence.json`;
  const startupLines = [`Playing a scripted Timmy in ${file}, once a minute`];
  try {
    playDemo(file, options.awayAfter ?? DEFAULT_STALE_TIMEOUT_MS, playback.signal);
    const onMissing = { hint: "the demo writes it again in a moment" };
    const source = createFileSource({ path: file, staleTimeoutMs: options.awayAfter, onMissing });
    await runService({ ...options, source, startupLines, isPublicByDefault: true }, signal);
  } finally {
    playback.abort();
    Deno.removeSync(directory, { recursive: true });
  }
}

export const demoCommand: Command = addOptions(new Command("demo"), [
  createFileOption("not used: the demo writes a temporary file"),
  ...createServerOptions(),
])
  .description("Serve a scripted Timmy that cycles through every mood and state.")
  .addHelpText("after", formatExamples(["demo --port 8024"]))
  .action(runDemo);
