import { runProgram } from "./lib/cli/program.ts";

// The bundle is CommonJS, which has no top-level await. Deno writes its code cache only after one turn of the event
// loop, so without the timer a short command would be recompiled on every call.
runProgram(Deno.args).then(() => setTimeout(Deno.exit));
