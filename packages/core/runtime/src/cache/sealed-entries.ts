/**
 * A folder of the cache whose entries are whole or missing. An entry is one file, named by the hash of its key:
 *
 *   SHA-256 of the name and the body │ the body
 */
import { createHash } from "node:crypto";
import { join } from "node:path";
import { markAsUsed, readEntry, writeEntry } from "./cache-folder.ts";
import { trimAfterWriting } from "./trim.ts";

const digestBytes = 32;

const nameOf = (key: readonly unknown[]): string => createHash("sha256").update(JSON.stringify(key)).digest("hex");

const digestOf = (name: string, body: Buffer): Buffer => createHash("sha256").update(name).update(body).digest();

export function readSealed(folder: string, key: readonly unknown[]): Buffer | undefined {
  const name = nameOf(key);
  const entry = readEntry(join(folder, name));
  if (entry) markAsUsed(join(folder, name));
  const body = entry?.subarray(digestBytes);
  return entry && body && digestOf(name, body).equals(entry.subarray(0, digestBytes)) ? body : undefined;
}

export function writeSealed(folder: string, key: readonly unknown[], body: Buffer): void {
  const name = nameOf(key);
  const entry = Buffer.concat([digestOf(name, body), body]);
  if (writeEntry(join(folder, name), entry)) trimAfterWriting(folder, entry.length);
}
