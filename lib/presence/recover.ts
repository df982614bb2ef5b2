// Recovers values from a file with a syntax error. An unescaped quote ends a string early and leaves a valid prefix,
// so a value is recovered only if the text after it is a valid continuation of the document.
import { type Node, parseTree } from "jsonc-parser";
import { tryOrUndefined } from "../util/os_error.ts";
import { parseJson } from "./json.ts";
import { normalizeDocument } from "./normalize.ts";
import { type JsonObject, schema } from "./schema.ts";

export interface RecoveryResult {
  document: JsonObject;
  /** True if only brackets, commas and whitespace were discarded. */
  isComplete: boolean;
}

const COMMA = String.raw`\s*(?:,\s*)?`;
/** A key and its colon, or a prefix of them at the end of the file. */
const KEY = String.raw`(?:"(?:[^"\\]|\\.)*(?:"\s*(?::|$)|\\?$)|$)`;
const NEXT_OBJECT = String.raw`${COMMA}\{\s*${KEY}`;
/** A brace on its own line cannot be inside a string. */
const DOCUMENT_END = String.raw`(?:[ \t\r,]*\n\s*\}|${COMMA}\}(?:[^"]*$|${NEXT_OBJECT}))`;
const FIELD_END = `(?:${COMMA}${KEY}|${DOCUMENT_END})`;
const ARRAY_END = String.raw`${COMMA}(?:$|\]${FIELD_END})|${DOCUMENT_END}`;

const AFTER_FIELD = new RegExp(`^${FIELD_END}`);
const AFTER_OBJECT_ITEM = new RegExp(`^(?:${NEXT_OBJECT}|${ARRAY_END})`);
const AFTER_OTHER_ITEM = new RegExp(String.raw`^(?:\s*,\s*"|${ARRAY_END})`);
const ANOTHER_DOCUMENT = new RegExp(`^${NEXT_OBJECT}`);

const encoder = new TextEncoder();

const getEndOffset = ({ offset, length }: Node): number => offset + length;

function isJson(source: string): boolean {
  // U+FFFD replaces bytes that were not UTF-8.
  return !source.includes("\ufffd") && tryOrUndefined(() => JSON.parse(source)) !== undefined;
}

function parseFirstObject(text: string): Node | undefined {
  // Deep nesting overflows the stack.
  const root = tryOrUndefined(() => parseTree(text));
  return root?.type === "object" ? root : undefined;
}

function recoverObject(text: string, root?: Node): RecoveryResult {
  const recoveredNodes: Node[] = [];
  const getSource = (node: Node): string => text.slice(node.offset, getEndOffset(node));
  // A number at the end of the file may have been truncated.
  const isIntact = (node: Node, after: RegExp): boolean =>
    !(node.type === "number" && getEndOffset(node) === text.length) && isJson(getSource(node)) &&
    after.test(text.slice(getEndOffset(node)));

  function filterIntactItems(items: Node[]): Node[] {
    if (items[0]?.type === "object") {
      return items.filter((item) => item.type === "object" && isIntact(item, AFTER_OBJECT_ITEM));
    }
    // The items after a string that ends early may be the rest of that string.
    const firstInvalidIndex = items.findIndex((item) => !isIntact(item, AFTER_OTHER_ITEM));
    return firstInvalidIndex < 0 ? items : items.slice(0, firstInvalidIndex);
  }

  const members = (root?.children ?? []).flatMap(({ children: [key, value] = [] }) => {
    if (!value || !isJson(getSource(key))) return [];
    const isValueIntact = isIntact(value, AFTER_FIELD);
    if (!isValueIntact && value.type !== "array") return [];
    const parts = isValueIntact ? [value] : filterIntactItems(value.children!);
    for (const node of [key, ...parts]) recoveredNodes.push(node);
    return [`${getSource(key)}:${isValueIntact ? getSource(value) : `[${parts.map(getSource).join()}]`}`];
  });
  const result = parseJson(encoder.encode(`{${members.join()}}`), "the file");
  if (result.problem) return { document: {}, isComplete: false };

  const gaps = [0, ...recoveredNodes.map(getEndOffset)].map((end, index) =>
    text.slice(end, recoveredNodes[index]?.offset)
  );
  return {
    document: result.value as JsonObject,
    isComplete: gaps.every((gap) => /^[\s{}[\],:]*$/.test(gap)),
  };
}

/** Returns the intact fields and array items. Of several concatenated documents, the last takes precedence. */
export function recoverDocument(bytes: Uint8Array): RecoveryResult {
  let text = new TextDecoder().decode(bytes);
  let root = parseFirstObject(text);
  let recovered = recoverObject(text, root);
  while (root && ANOTHER_DOCUMENT.test(text = text.slice(getEndOffset(root)))) {
    text = text.slice(text.indexOf("{"));
    root = parseFirstObject(text);
    const { document } = recoverObject(text, root);
    // A short file written over a longer one without truncation is followed by the old file's last items.
    if (!schema.required.some((name) => name in normalizeDocument(document))) break;
    const isIntact = root && isJson(text.slice(0, getEndOffset(root)));
    recovered = { document: isIntact ? document : { ...recovered.document, ...document }, isComplete: false };
  }
  return recovered;
}
