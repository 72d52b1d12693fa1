/**
 * Which line of the user's source is speaking. Every function of a language is an *entry point*: when the user's code
 * calls one, it notes the frame below its own. So no file names are compared, and bundling changes nothing.
 */
import { fileURLToPath } from "node:url";
import { type Location, Refusal } from "@core/ir";

type AnyFunction = (...args: never[]) => unknown;

/** Leaves room for built-in frames, as in `tiles.map(T.shared)`. */
const framesKept = 3;
const framePattern = /^\s*at (?:async )?(?:.*? \()?(.+):(\d+):(\d+)\)?$/m;

/** Turning frames into text applies source maps, which is slow, so it waits until someone asks. */
class CallSite implements Location {
  readonly #frames: { stack?: string } = {};
  #resolved: Location | undefined;

  constructor(callee: AnyFunction) {
    const limit = Error.stackTraceLimit;
    Error.stackTraceLimit = framesKept;
    Error.captureStackTrace(this.#frames, callee);
    Error.stackTraceLimit = limit;
  }

  get file(): string {
    return this.#resolve().file;
  }

  get line(): number {
    return this.#resolve().line;
  }

  get column(): number {
    return this.#resolve().column;
  }

  toJSON(): Location {
    return this.#resolve();
  }

  #resolve(): Location {
    if (this.#resolved) return this.#resolved;
    const [, file = "<unknown>", line = 1, column = 1] = framePattern.exec(this.#frames.stack ?? "") ?? [];
    this.#resolved = { file: file.startsWith("file:") ? fileURLToPath(file) : file, line: +line, column: +column };
    return this.#resolved;
  }
}

/** Undefined while the user's own code runs. */
let caller: Location | undefined;

export const callerLocation = (): Location | undefined => caller;

/** Runs `work` for the user's line `location`. With none, `work` is the user's own code. */
export function onBehalfOf<Result>(location: Location | undefined, work: () => Result): Result {
  const outer = caller;
  caller = location;
  try {
    return work();
  } finally {
    caller = outer;
  }
}

export function entryPoint<F extends AnyFunction>(operation: F): F {
  function entry(this: unknown, ...args: never[]): unknown {
    return onBehalfOf(caller ?? new CallSite(entry), () => operation.apply(this, args));
  }
  return entry as F;
}

/** Makes an entry point of each method and getter of a namespace, or of a class's prototype. */
export function entryPoints<Holder extends object>(holder: Holder): Holder {
  for (const key of Reflect.ownKeys(holder)) {
    const { value, get } = Object.getOwnPropertyDescriptor(holder, key) ?? {};
    if (get) Object.defineProperty(holder, key, { get: entryPoint(get) });
    else if (typeof value === "function" && key !== "constructor") Reflect.set(holder, key, entryPoint(value));
  }
  return holder;
}

/** Calls a function of the user's, which must have done all its tracing when it returns. */
export function callUsers<Result>(what: string, body: () => Result): Result {
  const result = onBehalfOf(undefined, body);
  if (!(result instanceof Promise)) return result;
  // Whatever follows its first `await` fails for the same reason.
  result.catch(() => {});
  return refuse(`${what} cannot be async`);
}

export function refuse(reason: string, ...notes: readonly string[]): never {
  throw new Refusal(reason, { location: caller, notes });
}
