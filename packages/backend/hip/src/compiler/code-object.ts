/** Reads a code object's metadata, which LLVM's "User Guide for AMDGPU Backend" describes: MessagePack in an ELF note. */
import { decode } from "@msgpack/msgpack";
import * as z from "zod";

/** Registers and scratch memory are for each lane, and LDS for each work-group. */
export interface KernelResources {
  readonly vgprs: number;
  readonly agprs: number;
  readonly sgprs: number;
  /** What spills, and any array that could not stay in registers. */
  readonly scratchBytes: number;
  /** Beside what a launch asks for. */
  readonly staticLdsBytes: number;
}

const metadataSchema = z.object({
  "amdhsa.kernels": z.array(
    z.object({
      ".name": z.string(),
      ".vgpr_count": z.int(),
      ".agpr_count": z.int().default(0),
      ".sgpr_count": z.int(),
      ".private_segment_fixed_size": z.int(),
      ".group_segment_fixed_size": z.int(),
    }),
  ),
});

const noteSegment = 4;
const metadataNote = 32;

/** The offsets are those of ELF64's file header, program header and note. */
function metadataOf(elf: Buffer): Buffer {
  const [table, entryBytes, entries] = [
    Number(elf.readBigUInt64LE(0x20)),
    elf.readUInt16LE(0x36),
    elf.readUInt16LE(0x38),
  ];
  const padded = (bytes: number): number => 4 * Math.ceil(bytes / 4);
  for (let entry = table; entry < table + entries * entryBytes; entry += entryBytes) {
    if (elf.readUInt32LE(entry) !== noteSegment) continue;
    const [start, length] = [0x08, 0x20].map((field) => Number(elf.readBigUInt64LE(entry + field)));
    for (let note = start; note < start + length; ) {
      const [nameBytes, bytes, type] = [0, 4, 8].map((field) => elf.readUInt32LE(note + field));
      const contents = note + 12 + padded(nameBytes);
      if (type === metadataNote) return elf.subarray(contents, contents + bytes);
      note = contents + padded(bytes);
    }
  }
  throw new Error("the code object has no metadata");
}

/** By each kernel's symbol. */
export function resourcesIn(codeObject: Uint8Array): Map<string, KernelResources> {
  const metadata = metadataSchema.parse(decode(metadataOf(Buffer.from(codeObject))));
  return new Map(
    metadata["amdhsa.kernels"].map((kernel) => [
      kernel[".name"],
      {
        // Where the two kinds share one file, the first count covers both.
        vgprs: kernel[".vgpr_count"] - kernel[".agpr_count"],
        agprs: kernel[".agpr_count"],
        sgprs: kernel[".sgpr_count"],
        scratchBytes: kernel[".private_segment_fixed_size"],
        staticLdsBytes: kernel[".group_segment_fixed_size"],
      },
    ]),
  );
}
