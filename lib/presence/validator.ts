// tools/bundle.ts replaces this module with ajv's generated code, so that the bundle compiles no schema at start-up.
import { Ajv2020, type Options } from "ajv/dist/2020.js";
import type { JsonSchema } from "./schema.ts";
import { formats } from "./timestamp.ts";

export const AJV_OPTIONS: Options = { messages: false, meta: false, validateSchema: false, formats };

const ajv = new Ajv2020(AJV_OPTIONS);

/** `rule` is the schema or any subschema of it. Ajv compiles each one once. */
export function matchesSchema(rule: JsonSchema, value: unknown): boolean {
  return ajv.validate(rule, value);
}
