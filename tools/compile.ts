// `deno task compile [FLAG…]` builds the executable. This is a script because a task appends its arguments to the
// command line, where `deno compile` would embed them as arguments of the program.
import { BUNDLE, EXECUTABLE, runBuildStep, RUNTIME_FLAGS } from "./build.ts";

// Only a complete build replaces EXECUTABLE. `deno compile` does not overwrite a file that it did not create.
const temporaryPath = `${EXECUTABLE}.next`;
await Deno.remove(temporaryPath).catch(() => {});

// `deno compile` would embed the builder's telemetry settings in the executable.
for (const name of Object.keys(Deno.env.toObject())) if (name.startsWith("OTEL_")) Deno.env.delete(name);

// Without --no-code-cache, the executable would load code from a predictable path in the shared temporary directory.
const flags = ["--no-config", "--no-code-cache", ...RUNTIME_FLAGS];
await runBuildStep(
  Deno.execPath(),
  ["compile", ...flags, "--output", temporaryPath, ...Deno.args, BUNDLE],
  `${EXECUTABLE} is unchanged. If Deno's base runtime cannot be downloaded, run \`deno task compile:offline\`.`,
);
await Deno.rename(temporaryPath, EXECUTABLE);
console.log(`Wrote ${EXECUTABLE}`);
