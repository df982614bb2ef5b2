import type { Mood, Presence, Thread } from "./types.ts";

/** A parsed JSON object that has not been validated. */
export type JsonObject = Record<string, unknown>;

/** The JSON Schema keywords that `schema` uses. */
export interface JsonSchema {
  type: string;
  description?: string;
  const?: number;
  enum?: string[];
  format?: string;
  required?: string[];
  properties?: Record<string, JsonSchema>;
  maxItems?: number;
  items?: JsonSchema;
}

export const VERSION = 1;

/** Returns the members of a string union. A missing or extra key in `members` is a type error. */
export function listMembers<Union extends string>(members: Record<Union, true>): Union[] {
  return Object.keys(members) as Union[];
}

export const schema = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  title: "Timmy's presence, version 1",
  description: "Timmy's current working memory.",
  type: "object",
  required: ["version", "liveness", "current_focus"],
  properties: {
    version: { description: "The version of the file format.", type: "integer", const: VERSION },
    liveness: {
      description: "The time of the last write. By default, the status becomes away five minutes later.",
      type: "string",
      format: "date-time",
    },
    current_focus: {
      description: "The current task in one sentence, or an empty string when Timmy is idle.",
      type: "string",
    },
    active_threads: {
      description: "The work items that Timmy is tracking.",
      type: "array",
      maxItems: 10,
      items: {
        type: "object",
        required: ["type", "ref", "status"],
        properties: {
          type: {
            type: "string",
            enum: listMembers<Thread["type"]>({
              pr_review: true,
              issue: true,
              conversation: true,
              research: true,
              thinking: true,
            }),
          },
          ref: { description: "The number or topic that identifies the work item.", type: "string" },
          status: {
            type: "string",
            enum: listMembers<Thread["status"]>({ active: true, idle: true, blocked: true, completed: true }),
          },
        },
      },
    },
    recent_events: {
      description: "The most recent events, newest first.",
      type: "array",
      maxItems: 20,
      items: {
        type: "object",
        required: ["timestamp", "event"],
        properties: {
          timestamp: { type: "string", format: "date-time" },
          event: { description: "A short description of the event.", type: "string" },
        },
      },
    },
    concerns: {
      description: "Open questions and risks, in no particular order.",
      type: "array",
      maxItems: 5,
      items: { type: "string" },
    },
    mood: {
      description: "Timmy's current mood.",
      type: "string",
      enum: listMembers<Mood>({
        focused: true,
        exploring: true,
        uncertain: true,
        excited: true,
        tired: true,
        idle: true,
      }),
    },
  },
};

export type ArrayFieldName = "active_threads" | "recent_events" | "concerns";

export function getMaxItems(name: ArrayFieldName): number {
  return schema.properties[name].maxItems;
}

/** Returns a document with only the required fields. */
export function createBlankPresence(liveness: string): Presence {
  return { version: VERSION, liveness, current_focus: "" };
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}
