/** Finds the addon, NVRTC and the driver. Each is opened when it is first needed, and any of them may be missing. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "@core/ir";
import { type Addon, type Compiler, type Driver, loadAddon } from "@native/addon";

/** Something that was opened, or the one line that says why it could not be. */
export type Opened<T> = { readonly value: T; readonly missing?: undefined } | { readonly missing: string };

export function required<T>(opened: Opened<T>): T {
  if (opened.missing !== undefined) throw new Refusal(opened.missing);
  return opened.value;
}

/** Opens each thing once, and remembers a failure too: a driver takes a third of a second to start. */
export function once<Key, T>(open: (key: Key) => T): (key: Key) => Opened<T> {
  const outcomes = new Map<Key, Opened<T>>();
  const attempt = (key: Key): Opened<T> => {
    try {
      return { value: open(key) };
    } catch (error) {
      return { missing: error instanceof Refusal ? error.reason : (error as Error).message };
    }
  };
  return (key) => {
    const outcome = outcomes.get(key) ?? attempt(key);
    outcomes.set(key, outcome);
    return outcome;
  };
}

const nvrtcNames = ["libnvrtc.so.13", "libnvrtc.so.12"];

function nvrtcUnder(home: string): string[] {
  const paths = nvrtcNames.flatMap((name) => ["lib64", "lib"].map((folder) => join(home, folder, name)));
  const found = paths.filter((path) => existsSync(path));
  if (found.length === 0) throw new Error(`NVRTC was not found: CUDA_HOME is ${home}, which has no ${nvrtcNames[0]}`);
  return found;
}

export const openAddon: () => Opened<Addon> = once<void, Addon>(loadAddon);

const openNvrtcUnder = once((home: string | undefined) =>
  required(openAddon()).openCompiler("cuda", home ? nvrtcUnder(home) : nvrtcNames),
);

/** Looks under `CUDA_HOME` if that is set, and else leaves the search to the loader. */
export const openNvrtc = (): Opened<Compiler> => openNvrtcUnder(process.env.CUDA_HOME);

/** The driver belongs to the system: a toolkit's `libcuda` is only a stub to link against. */
export const openDriver: (ordinal: number) => Opened<Driver> = once((ordinal: number) =>
  required(openAddon()).openDriver("cuda", ["libcuda.so.1"], ordinal),
);

/** Why nothing can be compiled to a cubin here, in one line; or undefined if it can. */
export const whyNoNvrtc = (): string | undefined => openNvrtc().missing;
