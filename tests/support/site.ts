// @ts-nocheck: tests are untyped
/** Serves `html` from a separate origin. Use it with `await using`. */
export function serveTestPage(html) {
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response(html, { headers: { "Content-Type": "text/html" } }),
  );
  return { url: `http://localhost:${server.addr.port}/`, [Symbol.asyncDispose]: () => server.shutdown() };
}
