// The baseline for idle CPU usage: the minimum work of a service that polls its file.
setInterval(() => Deno.statSync(Deno.args[0]), 250);
