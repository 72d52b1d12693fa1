import type { AnyFunction } from "./call-site.ts";

const counted = new WeakMap<AnyFunction, number>();

/** The commas of the first list in brackets, in a function of ours. */
function countParameters(text: string): number {
  let [depth, count] = [0, 1];
  for (const [mark] of text.matchAll(/[()[\]{}]|,(?!\s*\))|\.\.\./g)) {
    if ("([{".includes(mark)) depth++;
    else if (mark === "..." && depth === 1) return Number.POSITIVE_INFINITY;
    else if (mark === "," && depth === 1) count++;
    else if (")]}".includes(mark) && --depth === 0) break;
  }
  return count;
}

/** How many parameters a function has. Its `length` stops at the first that has a default, or takes the rest. */
export function mostArguments(operation: AnyFunction): number {
  const known = counted.get(operation);
  if (known !== undefined) return known;
  // From the parameters on: a method's name may be computed, and a lone parameter may have no brackets.
  const list = /^[^(=]*(\(\s*[^\s)].*)/s.exec(String(operation))?.[1];
  const count = list === undefined ? operation.length : countParameters(list);
  counted.set(operation, count);
  return count;
}
