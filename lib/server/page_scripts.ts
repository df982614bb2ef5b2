// The page's scripts when the program runs from source. tools/bundle.ts replaces this module with built JavaScript.
import { stripTypeScriptTypes } from "node:module";
import clamp from "../../static/clamp.ts" with { type: "text" };
import dom from "../../static/dom.ts" with { type: "text" };
import page from "../../static/page.ts" with { type: "text" };
import token from "../../static/token.ts" with { type: "text" };
import client from "../client/client.ts" with { type: "text" };
import format from "../client/format.ts" with { type: "text" };
import labels from "../client/labels.ts" with { type: "text" };
import problem from "../presence/problem.ts" with { type: "text" };
import schema from "../presence/schema.ts" with { type: "text" };

/** Every module is served beside the page, so that its imports also resolve under a proxy's sub-path. */
function transpileModule(source: string): string {
  return stripTypeScriptTypes(source).replace(/ from "[\w./]*\/(\w+)\.ts"/g, ' from "./$1.js"');
}

/** The JavaScript of each module, by route. */
export const PAGE_SCRIPTS: Record<string, string> = Object.fromEntries(
  Object.entries({ clamp, client, dom, format, labels, page, problem, schema, token })
    .map(([name, source]) => [`/${name}.js`, transpileModule(source)]),
);
