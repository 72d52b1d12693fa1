import { type FileHandle, open } from "node:fs/promises";
import { Refusal } from "@core/ir";
import { bufferFor } from "./tensor-file.ts";

const pieceBytes = 16 * 2 ** 20;

/** Starts to read a part of a file. The bytes that it gives are not there yet. */
export type StartRead = (path: string, offset: number, byteLength: number) => Uint8Array;

/**
 * Gives what `use` does, once all that it started to read has come. Most of a large read's time goes on first touching its
 * memory, which several threads do several times as fast, and none of them is JavaScript's.
 */
export async function readingInParallel<Result>(use: (start: StartRead) => Result): Promise<Result> {
  const handles = new Map<string, Promise<FileHandle>>();
  const pieces: Promise<void>[] = [];
  const fill = async (path: string, piece: Uint8Array, position: number): Promise<void> => {
    const handle = handles.get(path) ?? open(path);
    handles.set(path, handle);
    const { bytesRead } = await (await handle).read(piece, 0, piece.length, position);
    if (bytesRead === 0) throw new Refusal(`${path}: the file was cut off while it was being read`);
    if (bytesRead < piece.length) await fill(path, piece.subarray(bytesRead), position + bytesRead);
  };
  try {
    const result = use((path, offset, byteLength) => {
      const bytes = bufferFor("the tensor", byteLength);
      for (let at = 0; at < byteLength; at += pieceBytes)
        pieces.push(fill(path, bytes.subarray(at, at + pieceBytes), offset + at));
      return bytes;
    });
    await Promise.all(pieces);
    return result;
  } finally {
    await Promise.allSettled(pieces);
    await Promise.allSettled([...handles.values()].map(async (handle) => (await handle).close()));
  }
}
