/** Compiled binaries on disk. An entry's body is: u32 n │ n bytes of JSON: { assembly, log } │ the binary */

import { join } from "node:path";
import { cacheFolder } from "./cache-folder.ts";
import { readSealed, writeSealed } from "./sealed-entries.ts";

/** All that decides a binary. */
export interface BinaryKey {
  readonly source: string;
  readonly options: readonly string[];
  readonly target: string;
  /** The compiler's name and exact version. */
  readonly compiler: string;
}

export interface CompiledBinary {
  readonly binary: Uint8Array;
  readonly assembly: string;
  readonly log: string;
}

/** Entries of another format lie in another folder, so that two versions of Tilewright can share a cache. */
const formatFolder = "binaries-1";

const partsOf = ({ source, options, target, compiler }: BinaryKey): unknown[] => [compiler, target, options, source];

export class BinaryCache {
  readonly directory: string;

  constructor(directory: string = cacheFolder()) {
    this.directory = join(directory, formatFolder);
  }

  get(key: BinaryKey): CompiledBinary | undefined {
    const body = readSealed(this.directory, partsOf(key));
    if (!body) return undefined;
    const textEnd = 4 + body.readUInt32LE(0);
    const { assembly, log }: Omit<CompiledBinary, "binary"> = JSON.parse(body.toString("utf8", 4, textEnd));
    // A copy, since a loader may need the binary to start at an aligned address.
    return { binary: new Uint8Array(body.subarray(textEnd)), assembly, log };
  }

  put(key: BinaryKey, { binary, assembly, log }: CompiledBinary): void {
    const text = Buffer.from(JSON.stringify({ assembly, log }));
    const body = Buffer.concat([Buffer.alloc(4), text, binary]);
    body.writeUInt32LE(text.length);
    writeSealed(this.directory, partsOf(key), body);
  }
}
