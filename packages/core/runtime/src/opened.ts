/** The addon and the vendors' libraries are opened when they are first needed, and any of them may be missing. */
import { Refusal } from "@core/ir";

/** Something that was opened, or the one line that says why it could not be. */
export type Opened<T> = { readonly value: T; readonly missing?: undefined } | { readonly missing: string };

export function required<T>(opened: Opened<T>): T {
  if (opened.missing !== undefined) throw new Refusal(opened.missing);
  return opened.value;
}

export function attempt<T>(open: () => T): Opened<T> {
  try {
    return { value: open() };
  } catch (error) {
    return { missing: error instanceof Refusal ? error.reason : (error as Error).message };
  }
}

/** Opens each thing once, and remembers a failure too: a driver takes a third of a second to start. */
export function once<Key, T>(open: (key: Key) => T): (key: Key) => Opened<T> {
  const outcomes = new Map<Key, Opened<T>>();
  return (key) => {
    const outcome = outcomes.get(key) ?? attempt(() => open(key));
    outcomes.set(key, outcome);
    return outcome;
  };
}
