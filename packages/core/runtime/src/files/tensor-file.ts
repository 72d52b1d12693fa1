import { type Channel, channel } from "node:diagnostics_channel";
import { closeSync, fstatSync, openSync, readFileSync, readSync, writeFileSync } from "node:fs";
import { getSystemErrorMap } from "node:util";
import { Refusal } from "@core/ir";
import { headBytes, refusePlaceholder } from "./placeholders.ts";

/** Node reads and writes less than 2 GiB in one call, and a file of weights may be larger. */
const pieceBytes = 2 ** 30;

/** The longest buffer of Node 20. */
const mostTensorBytes = 2 ** 32;
const mostTextBytes = 2 ** 28;

export function checkLength(what: string, byteLength: number): void {
  if (byteLength > mostTensorBytes)
    throw new Refusal(`${what} has ${byteLength} bytes, and at most 4 GiB are read as one`);
}

export function bufferFor(what: string, byteLength: number): Buffer {
  checkLength(what, byteLength);
  return Buffer.allocUnsafe(byteLength);
}

/** A file that is read in parts, each checked against its length before any memory is taken for it. */
export interface TensorFile {
  readonly byteLength: number;
  /** `what` names the part, for the refusal of a file that ends too soon. */
  read(offset: number, byteLength: number, what: string): Buffer;
}

/** Opens a file for `use`, and puts its path in front of any refusal, the system's included. */
function withFile<T>(path: string, flags: "r" | "w", use: (descriptor: number) => T): T {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, flags);
    return use(descriptor);
  } catch (error) {
    if (error instanceof Refusal) throw new Refusal(`${path}: ${error.reason}`, { notes: error.notes });
    const system = error instanceof Error && "errno" in error && getSystemErrorMap().get(Number(error.errno));
    throw system ? new Refusal(`${path}: ${system[1]}`) : error;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

const cutOff = (what: string, end: number, size: number): Refusal =>
  new Refusal(`the file is cut off: ${what} should end at byte ${end}, but it has ${size}`);

export const fileInMemory = ({ buffer, byteOffset, length }: Uint8Array): TensorFile => ({
  byteLength: length,
  read(offset, byteLength, what) {
    if (offset + byteLength > length) throw cutOff(what, offset + byteLength, length);
    return Buffer.from(buffer, byteOffset + offset, byteLength);
  },
});

function fileOnDisk(descriptor: number, size: number): TensorFile {
  const read = (offset: number, byteLength: number, what: string): Buffer => {
    if (offset + byteLength > size) throw cutOff(what, offset + byteLength, size);
    const bytes = bufferFor(what, byteLength);
    for (let done = 0; done < byteLength; ) {
      const count = readSync(descriptor, bytes, done, Math.min(pieceBytes, byteLength - done), offset + done);
      if (count === 0) throw cutOff(what, offset + byteLength, size);
      done += count;
    }
    return bytes;
  };
  return { byteLength: size, read };
}

/** Carries the path of each file that is read, so that a command knows what it must not write over. */
export const fileReads: Channel = channel("tilewright:read");

export function readTensorFile<T>(path: string, parse: (file: TensorFile) => T): T {
  return withFile(path, "r", (descriptor) => {
    const status = fstatSync(descriptor);
    if (status.isDirectory()) throw new Refusal("this is a folder, not a file");
    fileReads.publish(path);
    // A pipe has no length, and cannot be read in parts.
    const file = status.isFIFO() ? fileInMemory(readFileSync(descriptor)) : fileOnDisk(descriptor, status.size);
    refusePlaceholder(file.read(0, Math.min(headBytes, file.byteLength), "its start"));
    return parse(file);
  });
}

/** UTF-8, or UTF-16 as PowerShell's `>` writes it. A byte order mark is dropped. */
export const decodeText = (bytes: Uint8Array): string =>
  new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(bytes);

export const readTextFile = (path: string): string =>
  readTensorFile(path, ({ byteLength, read }) => {
    if (byteLength > mostTextBytes) throw new Refusal(`this has ${byteLength} bytes, and IR text has at most 256 MiB`);
    return decodeText(read(0, byteLength, "the text"));
  });

export function writeTensorFile(path: string, parts: readonly Uint8Array[]): void {
  withFile(path, "w", (descriptor) => {
    for (const part of parts) {
      for (let done = 0; done < part.length; done += pieceBytes) {
        writeFileSync(descriptor, part.subarray(done, done + pieceBytes));
      }
    }
  });
}
