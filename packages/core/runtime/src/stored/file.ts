/**
 * A `.tw` file. Numbers are little-endian.
 *
 *   bytes 0–7    "TILEWRT\n"
 *   bytes 8–11   the format's version
 *   bytes 12–15  the header's length
 *   bytes 16–47  the header's SHA-256
 *   the header   JSON: the model, and each blob's length and SHA-256
 *   the blobs    machine code and weights, one after another
 *
 * The first twelve bytes mean the same in every version. The model is a `script` in version 1, and a `catalogue` in version 2.
 */
import { createHash } from "node:crypto";
import { Refusal } from "@core/ir";
import * as z from "zod";
import { type TensorFile, writeTensorFile } from "../files/tensor-file.ts";

const magic = Buffer.from("TILEWRT\n");
const formatVersion = 2;
const [versionAt, lengthAt, digestAt, headerAt] = [8, 12, 16, 48];

const blobsSchema = z.array(z.strictObject({ bytes: z.int().nonnegative(), sha256: z.string() }));

/** What a header calls its model, by the version. */
const modelKeys = ["", "script", "catalogue"];

export interface StoredFile {
  readonly version: number;
  /** Refuses a model that does not fit the schema of its version. */
  model<Model>(schema: z.ZodType<Model>): Model;
  /** Each is read, and checked, when it is asked for. */
  blob(number: number): Uint8Array;
}

function digestOf(bytes: Uint8Array): Buffer {
  // A hash takes less than 2 GiB at a time.
  const [hash, piece] = [createHash("sha256"), 2 ** 30];
  for (let done = 0; done < bytes.length; done += piece) hash.update(bytes.subarray(done, done + piece));
  return hash.digest();
}

export function writeStored(path: string, catalogue: object, blobs: readonly Uint8Array[]): void {
  const table = blobs.map((blob) => ({ bytes: blob.length, sha256: digestOf(blob).toString("hex") }));
  const header = Buffer.from(JSON.stringify({ catalogue, blobs: table }));
  const start = Buffer.concat([magic], digestAt);
  start.writeUInt32LE(formatVersion, versionAt);
  start.writeUInt32LE(header.length, lengthAt);
  writeTensorFile(path, [start, digestOf(header), header, ...blobs]);
}

export const startsAsStored = (bytes: Uint8Array): boolean => magic.equals(bytes.subarray(0, magic.length));

export const damaged = (cause: string): Refusal =>
  new Refusal(`the file is damaged: ${cause}`, { notes: ["copy it again, or compile the model again"] });

function parseHeader<Part>(text: string, key: string, schema: z.ZodType<Part>): Part {
  try {
    return z.object({ [key]: schema }).parse(JSON.parse(text))[key];
  } catch (error) {
    throw damaged(
      `its header is malformed${error instanceof z.ZodError ? ` at ${error.issues[0].path.join(".")}` : ""}`,
    );
  }
}

export function readStored(file: TensorFile): StoredFile {
  if (!startsAsStored(file.read(0, magic.length, "its signature")))
    throw new Refusal("this is not a compiled model", {
      notes: ["tilewright compile MODEL --output FILE.tw writes one"],
    });
  const version = file.read(versionAt, 4, "its version").readUInt32LE();
  if (version > formatVersion)
    throw new Refusal(`the file has format version ${version}, and this Tilewright reads up to ${formatVersion}`, {
      notes: ["update Tilewright, or compile the model again with this one"],
    });
  if (version === 0) throw damaged("there is no format version 0");
  const header = file.read(headerAt, file.read(lengthAt, 4, "its header").readUInt32LE(), "its header");
  if (!digestOf(header).equals(file.read(digestAt, headerAt - digestAt, "its header")))
    throw damaged("its header does not match its checksum");
  const blobs = parseHeader(header.toString(), "blobs", blobsSchema);

  let end = headerAt + header.length;
  const placed = blobs.map((blob) => {
    end += blob.bytes;
    return { ...blob, offset: end - blob.bytes };
  });
  file.read(end, 0, "its weights and code");
  if (end < file.byteLength) throw damaged(`it should end at byte ${end}, but it has ${file.byteLength}`);

  function blob(number: number): Uint8Array {
    if (!placed[number]) throw damaged(`it has no blob ${number}`);
    const { offset, bytes, sha256 } = placed[number];
    const contents = file.read(offset, bytes, "its weights and code");
    if (digestOf(contents).toString("hex") === sha256) return contents;
    throw damaged(`the ${bytes} bytes from ${offset} do not match their checksum`);
  }
  return { version, model: (schema) => parseHeader(header.toString(), modelKeys[version], schema), blob };
}
