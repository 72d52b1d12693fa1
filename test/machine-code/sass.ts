/**
 * Reads Hopper's machine code for the two ways in which ptxas can spoil the registers of a product's left factor. The
 * simulator cannot see either, since it runs what ptxas is given.
 */
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const nvdisasm = join(process.env.CUDA_HOME ?? "", "bin/nvdisasm");
export const hasNvdisasm: boolean = existsSync(nvdisasm);

export function disassemble(cubin: Uint8Array): string {
  const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
  writeFileSync(join(folder, "kernel.cubin"), cubin);
  const text = execFileSync(nvdisasm, ["-c", join(folder, "kernel.cubin")], { encoding: "utf8", maxBuffer: 2 ** 28 });
  rmSync(folder, { recursive: true });
  return text;
}

interface Instruction {
  readonly text: string;
  readonly opcode: string;
  readonly isGuarded: boolean;
  readonly writes: readonly number[];
  /** The registers of a product's left factor. */
  readonly factor: readonly number[];
  readonly next: readonly number[];
}

const registersFrom = (first: string | undefined, count: number): number[] =>
  first === undefined ? [] : Array.from({ length: count }, (_, at) => Number(first) + at);

function widthOf(opcode: string): number {
  const columns = /GMMA\.64x(\d+)/.exec(opcode)?.[1];
  if (columns) return Number(columns) / 2;
  return /\.128|^LDSM.*\.4/.test(opcode) ? 4 : /\.64|WIDE|^LDSM.*\.2|^CS2R$/.test(opcode) ? 2 : 1;
}

function parse(listing: string): Instruction[] {
  const labels = new Map<string, number>();
  const lines: string[][] = [];
  for (const line of listing.split("\n")) {
    const [label, instruction] = [
      /^(\.L_\w+):/.exec(line),
      /^\s+\/\*\w+\*\/\s+(@\S+ )?\s*([\w.]+)\s*(.*?)\s*;/.exec(line),
    ];
    if (label) labels.set(label[1], lines.length);
    if (instruction) lines.push(instruction);
  }
  return lines.map(([text, guard, opcode, operands], at) => {
    const goesOn = guard !== undefined || !/^(BRA|EXIT)$/.test(opcode) || /^!?U?P/.test(operands);
    const target = opcode.startsWith("BRA") ? labels.get(/\.L_\w+/.exec(operands)?.[0] ?? "") : undefined;
    // A shuffle, an atomic or a logical operation may write a predicate first.
    const written = /^(SHFL|ATOM|LOP3)/.test(opcode) ? operands.replace(/^P\w+, /, "") : operands;
    return {
      text: text.trim(),
      opcode,
      isGuarded: guard !== undefined,
      writes: /^(BAR|WARPSYNC|NANOSLEEP)/.test(opcode)
        ? []
        : registersFrom(/^R(\d+)/.exec(written)?.[1], widthOf(opcode)),
      factor: opcode.includes("GMMA") ? registersFrom(/^R\d+, R(\d+)/.exec(operands)?.[1], 4) : [],
      next: [...(target === undefined ? [] : [target]), ...(goesOn && at + 1 < lines.length ? [at + 1] : [])],
    };
  });
}

/** No kernel lets more groups of products than this stay in flight. */
const mostGroups = 8;

/** The instructions that write to a left factor before its product is waited for, on some path. */
export function writesInFlight(listing: string): string[] {
  const code = parse(listing);
  const found = new Set<string>();
  const seen = new Set<string>();
  for (const [start, { factor }] of code.entries()) {
    // `age` counts the groups that have been closed since, its own among them.
    const paths = factor.length > 0 ? [[start, 0]] : [];
    for (const [at, age] of paths) {
      const { text, opcode, writes, next } = code[at];
      const pending = /^WARPGROUP\.DEPBAR/.test(opcode) ? Number(/0x\w+/.exec(text)?.[0]) : Infinity;
      if (age > pending || seen.has(`${start} ${at} ${age}`)) continue;
      seen.add(`${start} ${at} ${age}`);
      if (writes.some((register) => factor.includes(register))) found.add(text);
      const closes = opcode.includes("GMMA") && text.includes("gsb0");
      for (const onward of next) paths.push([onward, Math.min(age + Number(closes), mostGroups)]);
    }
  }
  return [...found];
}

/** The products whose left factor is what `ldmatrix` loaded on one path, and the result of arithmetic on another. */
export function overwrittenFactors(listing: string): string[] {
  const code = parse(listing);
  const before = code.map((): number[] => []);
  for (const [at, { next }] of code.entries()) for (const onward of next) before[onward].push(at);
  return code.flatMap(({ text, factor: [register] }, start) => {
    const [reached, loads] = [new Set(register === undefined ? [] : before[start]), new Set<boolean>()];
    for (const at of reached) {
      const { opcode, writes, isGuarded } = code[at];
      if (writes.includes(register)) loads.add(opcode.startsWith("LDSM"));
      if (!writes.includes(register) || isGuarded) for (const earlier of before[at]) reached.add(earlier);
    }
    return loads.size > 1 ? [text] : [];
  });
}
