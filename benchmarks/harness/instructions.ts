/** Counts the instructions in a cubin or an AMD code object, with no disassembler. Both are 64-bit ELF files. */

const [amdgpu, executable] = [224, 4];

function codeSections(file: Buffer): Buffer[] {
  const [table, stride, count] = [Number(file.readBigUInt64LE(0x28)), file.readUInt16LE(0x3a), file.readUInt16LE(0x3c)];
  return Array.from({ length: count }, (_, at) => table + at * stride).flatMap((header) => {
    const [flags, offset, size] = [0x08, 0x18, 0x20].map((field) => Number(file.readBigUInt64LE(header + field)));
    return flags & executable ? [file.subarray(offset, offset + size)] : [];
  });
}

/** Whether a CDNA instruction has a second word: a long encoding has, and so has a short one with a literal or a modifier. */
function isLong(word: number): boolean {
  const [literal, sdwa, dpp] = [255, 249, 250];
  if (word >>> 30 === 0b11) return true;
  // The multiply-adds with a constant are VOP2's 0x17, 0x18, 0x24 and 0x25.
  if (word >>> 31 === 0)
    return [literal, sdwa, dpp].includes(word & 0x1ff) || [0x17, 0x18, 0x24, 0x25].includes(word >>> 25);
  const [first, second] = [(word & 0xff) === literal, ((word >>> 8) & 0xff) === literal];
  const [format, setRegister, sop1, sopc] = [word >>> 23, 0x174, 0x17d, 0x17e];
  if (word >>> 28 !== 0b1011 || format === sopc) return first || second;
  return format === setRegister || (format === sop1 && first);
}

function countCdna(code: Buffer): number {
  let count = 0;
  for (let at = 0; at < code.length; at += isLong(code.readUInt32LE(at)) ? 8 : 4) count++;
  return count;
}

/** The count includes the no-ops that pad a kernel's end. Since Volta, each of NVIDIA's instructions has 16 bytes. */
export function countInstructions(binary: Uint8Array): number {
  const file = Buffer.from(binary.buffer, binary.byteOffset, binary.byteLength);
  const count = file.readUInt16LE(0x12) === amdgpu ? countCdna : (code: Buffer): number => code.length / 16;
  return codeSections(file).reduce((sum, code) => sum + count(code), 0);
}
