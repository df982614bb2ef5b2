export function getErrorCode(error: unknown): string {
  const { code, name } = error as { code?: string; name: string };
  return code ?? name;
}

/**
 * Returns the system's own text for `error`, in lower case and without the path, which clients must not see. Deno's
 * messages contain "Text (os error 5)" before or after the path, and those of `node:fs` read "EIO: text, open 'path'".
 */
export function describeOsError(error: unknown): string {
  const { message, operation } = error as Error & { operation?: string };
  const text = /([^:]+) \(os error \d+\)/.exec(message)?.[1].trim() ??
    message.replace(/^E[A-Z]+: /, "").split(/[,:] /)[0];
  const cause = text.replace(/^[A-Z](?=[a-z])/, (initial) => initial.toLowerCase());
  return operation ? `${operation} failed: ${cause}` : cause;
}

/** Returns the result of `call`. If it throws, `describeOsError` names `operation` as well as the cause. */
export function runOperation<T>(operation: string, call: () => T): T {
  try {
    return call();
  } catch (error) {
    throw Object.assign(error as Error, { operation });
  }
}

/** Returns the result of `call`, or undefined if it throws. */
export function tryOrUndefined<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch {
    return undefined;
  }
}
