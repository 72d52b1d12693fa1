/**
 * Compiled binaries on disk. An entry is one file, named by the hash of its key:
 *
 *   SHA-256 of the name and the rest │ u32 n │ n bytes of JSON: { assembly, log } │ the binary
 */

import { createHash } from "node:crypto";
import { join } from "node:path";
import { cacheFolder, readEntry, writeEntry } from "./cache-folder.ts";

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
const digestBytes = 32;

const nameOf = ({ source, options, target, compiler }: BinaryKey): string =>
  createHash("sha256")
    .update(JSON.stringify([compiler, target, options, source]))
    .digest("hex");

const digestOf = (name: string, body: Buffer): Buffer => createHash("sha256").update(name).update(body).digest();

export class BinaryCache {
  readonly directory: string;

  constructor(directory: string = cacheFolder()) {
    this.directory = join(directory, formatFolder);
  }

  get(key: BinaryKey): CompiledBinary | undefined {
    const name = nameOf(key);
    const entry = readEntry(join(this.directory, name));
    if (!entry) return undefined;
    const body = entry.subarray(digestBytes);
    if (!digestOf(name, body).equals(entry.subarray(0, digestBytes))) return undefined;
    const textEnd = 4 + body.readUInt32LE(0);
    const { assembly, log }: Omit<CompiledBinary, "binary"> = JSON.parse(body.toString("utf8", 4, textEnd));
    // A copy, since a loader may need the binary to start at an aligned address.
    return { binary: new Uint8Array(body.subarray(textEnd)), assembly, log };
  }

  put(key: BinaryKey, { binary, assembly, log }: CompiledBinary): void {
    const name = nameOf(key);
    const text = Buffer.from(JSON.stringify({ assembly, log }));
    const body = Buffer.concat([Buffer.alloc(4), text, binary]);
    body.writeUInt32LE(text.length);
    writeEntry(join(this.directory, name), Buffer.concat([digestOf(name, body), body]));
  }
}
