// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { schema } from "../../lib/presence/schema.ts";

// Unmodified ajv and ajv-formats, as a consumer of the schema would use them.
const validate = addFormats(new Ajv2020()).compile(schema);

export function assertPassesSchema(presence) {
  assert.ok(validate(JSON.parse(JSON.stringify(presence))), JSON.stringify(validate.errors));
}

export const PROPERTY_OPTIONS = { seed: 8023, numRuns: 1000 };
