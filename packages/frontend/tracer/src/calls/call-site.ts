/** The place from which a function was called, as the stack has it. */
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Location } from "@core/ir";

export type AnyFunction = (...args: never[]) => unknown;

/** Leaves room for built-in frames, as in `tiles.map(T.shared)`. */
const framesKept = 3;
const framePattern = /^\s*at (?:async )?(?:.*? \()?(.+):(\d+):(\d+)\)?$/m;

/** Unless its path is ASCII, tsx maps a module.mts to a module.ts that does not exist. */
function pathOf(name: string): string {
  const path = name.startsWith("file:") ? fileURLToPath(name) : name;
  if (!/[^ -~].*\.ts$/.test(path)) return path;
  return [".ts", ".mts", ".cts"].map((extension) => path.replace(/\.ts$/, extension)).find(existsSync) ?? path;
}

/** By a frame's name for the file. A file has many sites, and its URL is parsed once. */
const paths = new Map<string, string>();

/** Turning frames into text applies source maps, which is slow, so it waits until someone asks. */
export class CallSite implements Location {
  readonly #frames: { stack?: string } = {};
  #resolved: Location | undefined;

  constructor(callee: AnyFunction, frames: number = framesKept) {
    const limit = Error.stackTraceLimit;
    Error.stackTraceLimit = frames;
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
    const path = paths.get(file) ?? pathOf(file);
    paths.set(file, path);
    this.#resolved = { file: path, line: +line, column: +column };
    return this.#resolved;
  }
}

/** The frame below that of `callee`, before any source map. */
function frameBelow(callee: AnyFunction): NodeJS.CallSite | undefined {
  const [holder, { prepareStackTrace, stackTraceLimit }] = [{} as { stack?: NodeJS.CallSite[] }, Error];
  Error.stackTraceLimit = 1;
  Error.prepareStackTrace = framesAsTheyAre;
  Error.captureStackTrace(holder, callee);
  const frame = holder.stack?.[0];
  Error.prepareStackTrace = prepareStackTrace;
  Error.stackTraceLimit = stackTraceLimit;
  return frame;
}

const framesAsTheyAre = (_: Error, frames: NodeJS.CallSite[]): NodeJS.CallSite[] => frames;

/** As in `tiles.map(T.split)`. */
export const isCalledByBuiltIn = (callee: AnyFunction): boolean => frameBelow(callee)?.getLineNumber() === null;

interface Script {
  readonly hash: string;
  readonly sites: Map<number, CallSite>;
  /** The trace in which its hash was last compared. */
  readonly seenIn: WeakRef<object>;
}

/** By name. A module that is edited and loaded again has another hash. */
const scripts = new Map<string, Script>();

/** One object for all the calls from one place, so that it is resolved once. Undefined unless that place is in a file. */
export function sharedSite(callee: AnyFunction, trace: object): CallSite | undefined {
  const frame = frameBelow(callee);
  const name = frame?.getFileName();
  if (!frame || !name) return undefined;
  let script = scripts.get(name);
  if (script?.seenIn.deref() !== trace) {
    const hash = frame.getScriptHash();
    script = { hash, sites: script?.hash === hash ? script.sites : new Map(), seenIn: new WeakRef(trace) };
    scripts.set(name, script);
  }
  const position = frame.getPosition();
  // A second frame may be one of ours, and Node would then decode our whole source map.
  const site = script.sites.get(position) ?? new CallSite(callee, 1);
  script.sites.set(position, site);
  return site;
}
