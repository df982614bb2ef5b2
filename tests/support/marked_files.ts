// @ts-nocheck: tests are untyped
import * as fc from "fast-check";

export const MARKER = "s3cret";

/** Returns an arbitrary of presence files that contain `MARKER` in every value or key outside `sharedParts`. */
export function createMarkedFileArbitrary(sharedParts, liveness) {
  const getText = (part) => sharedParts.includes(part) ? "open" : MARKER;
  const unknownFields = fc.constantFrom({ [MARKER]: 1 }, { extra: MARKER }, {
    extra: { nested: [{ [MARKER]: MARKER }] },
  });
  const addUnknownFields = (fields) => unknownFields.map((unknown) => ({ ...fields, ...unknown }));
  const createArray = (validItem, ...invalidItems) =>
    fc.array(fc.oneof(validItem, fc.constantFrom(...invalidItems)), { maxLength: 22 });
  const thread = { type: "issue", ref: getText("threads"), status: "idle" };
  const documents = fc.tuple(
    addUnknownFields({ version: 1, liveness, current_focus: getText("focus") }),
    fc.record({
      mood: fc.constantFrom("tired", MARKER, { [MARKER]: 1 }),
      Mood: fc.constant(MARKER),
      left_at: fc.constantFrom(MARKER, [MARKER], `${liveness.slice(0, -1)}+00:00 (${MARKER})`),
      withheld: fc.constant([MARKER]),
      active_threads: createArray(addUnknownFields(thread), MARKER, {
        ...thread,
        ref: MARKER,
        status: MARKER,
      }),
      recent_events: createArray(addUnknownFields({ timestamp: liveness, event: getText("events") }), {
        timestamp: MARKER,
        event: MARKER,
      }),
      concerns: createArray(fc.constant(getText("concerns")), [MARKER]),
    }, { requiredKeys: [] }),
  ).map(([required, optional]) => ({ ...required, ...optional }));
  const fatalChanges = [{ version: 2 }, { version: MARKER }, { liveness: MARKER }, {
    current_focus: [MARKER],
  }];
  return fc.oneof(
    { arbitrary: documents, weight: 3 },
    fc.tuple(documents, fc.constantFrom(...fatalChanges)).map(([document, change]) => ({
      ...document,
      ...change,
    })),
    fc.constantFrom(MARKER, `{"a": ${MARKER}}`, `{"current_focus": "${MARKER}`, [MARKER]),
  );
}
