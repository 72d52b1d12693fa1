/** The helpers of emitted CUDA that come in many forms. Each function gives one form's name and text. */

import { type DType, type DTypeName, f32, isFloat, isNarrow, u8, u16 } from "@core/ir";
import { block, cppType, type Helper, range, thread } from "@dialect/gpu-layout";
import { canTranspose, perRegister } from "../instructions/ops.ts";
import { type ScaledKind, scaledKinds } from "../instructions/scaled.ts";
import { instruction } from "./prelude.ts";

/** `%3, %4, %5` */
export const numbered = (first: number, count: number): string =>
  range(count)
    .map((at) => `%${first + at}`)
    .join(", ");
const bound = (constraint: string, count: number, operand: (at: number) => string): string =>
  range(count)
    .map((at) => `"${constraint}"(${operand(at)})`)
    .join(", ");

/** The type of `count` registers of elements, and those of a variable as operands of `asm`. */
export function registers(element: DType, count: number) {
  const field = isNarrow(element) ? "word" : "item";
  return {
    type: cppType(new thread.VectorType(element, count * perRegister(element))),
    written: (name: string, access: "=" | "+"): string =>
      bound(access + (element === f32 ? "f" : "r"), count, (at) => `${name}.${field}[${at}]`),
    // A factor of tf32 is given as bits.
    read: (name: string): string =>
      bound("r", count, (at) => (element === f32 ? `__float_as_uint(${name}.item[${at}])` : `${name}.${field}[${at}]`)),
  };
}

const ptxFactors: Partial<Record<DTypeName, string>> = { f32: "tf32", i8: "s8", f8e4m3: "e4m3", f8e5m2: "e5m2" };

/** What a matrix instruction's name says of its element type. */
function formOf(element: DType): { readonly k: number; readonly factor: string; readonly sum: string } {
  const factor = ptxFactors[element.name] ?? element.name;
  return { k: 8 * perRegister(element), factor, sum: isFloat(element) ? "f32" : "s32" };
}

/** Breaks a long list after every `perLine` items. */
const wrapped = (list: string, perLine: number, separator: string): string =>
  list.replace(new RegExp(`(?:[^,]+, ){${perLine}}`, "g"), (line) => line.trimEnd() + separator);

export function cpAsync(bytes: number): Helper {
  const name = `cp_async_${bytes}`;
  // Only a copy of 16 bytes can bypass the L1 cache.
  const ptx = `cp.async.${bytes === 16 ? "cg" : "ca"}.shared.global [%0], [%1], ${bytes}, %2;`;
  return [
    name,
    instruction(
      `${name}(int to, const void* from, bool inside)`,
      ptx,
      `"r"(shared_address(to)), "l"(from), "r"(inside ? ${bytes} : 0)`,
    ),
  ];
}

export function ldmatrix(matrices: number, transposed: boolean, element: DType): Helper {
  const name = `ldmatrix_x${matrices}${transposed ? "_trans" : ""}_${element.name}`;
  const { type, written } = registers(element, matrices);
  return [
    name,
    `INLINE ${type} ${name}(int row) {
  ${type} out;
  asm volatile("ldmatrix.sync.aligned.m8n8.x${matrices}${transposed ? ".trans" : ""}.shared.b16 {${numbered(0, matrices)}}, [%${matrices}];"
               : ${written("out", "=")} : "r"(shared_address(row)) : "memory");
  return out;
}`,
  ];
}

export function stmatrix(matrices: number, transposed: boolean): Helper {
  const name = `stmatrix_x${matrices}${transposed ? "_trans" : ""}`;
  const ptx = `stmatrix.sync.aligned.m8n8.x${matrices}${transposed ? ".trans" : ""}.shared.b16 [%0], {${numbered(1, matrices)}};`;
  const inputs = `"r"(shared_address(row)), ${bound("r", matrices, (at) => `in.word[${at}]`)}`;
  return [
    name,
    `template <typename T> ${instruction(`${name}(int row, const Packed<T, ${2 * matrices}>& in)`, ptx, inputs)}`,
  ];
}

const positionWords = registers(u16, 1);

/** Before PTX 8.5 there is only the form that takes positions in any order, which later cards run more slowly. */
const sparseOpcode = `#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1205
      "mma.sp::ordered_metadata"
#else
      "mma.sp"
#endif
      "`;

/** `counts` are the registers of A, of B, of the accumulator, and of the positions if it is sparse. */
export function mma(element: DType, counts: readonly number[]): Helper {
  const [{ factor, sum }, [inA, inB, inSum, isSparse]] = [formOf(element), counts];
  const shape = `m${4 * inSum}n8k${4 * inB * perRegister(element)}`;
  const name = `mma_${isSparse ? "sp_" : ""}${shape}_${factor}`;
  const [a, b] = [registers(element, inA), registers(element, inB)];
  const sums = registers(block.accumulatorFor(element), inSum);
  const operands = [numbered(0, inSum), numbered(inSum, inA), numbered(inSum + inA, inB), numbered(0, inSum)];
  return [
    name,
    `INLINE ${sums.type} ${name}(const ${a.type}& a, const ${b.type}& b, ${sums.type} sum${isSparse ? `, const ${positionWords.type}& positions` : ""}) {
  asm volatile(${isSparse ? `\n${sparseOpcode}` : '"mma'}.sync.aligned.${shape}.row.col.${sum}.${factor}.${factor}.${sum} {${operands.join("}, {")}}${isSparse ? `, %${inSum + inA + inB}, 0` : ""};"
               : ${sums.written("sum", "+")}
               : ${a.read("a")}, ${b.read("b")}${isSparse ? `, ${positionWords.read("positions")}` : ""});
  return sum;
}`,
  ];
}

export function scaledMma(kind: ScaledKind, element: DType): Helper {
  const { count, element: scale } = scaledKinds[kind];
  const [factor, k] = element === u8 ? ["e2m1", 64] : [formOf(element).factor, 32];
  const [a, b, sums, scales] = [registers(element, 4), registers(element, 2), registers(f32, 4), registers(scale, 1)];
  const types = `f32.${factor}.${factor}.f32.${scale === u8 ? "ue8m0" : "ue4m3"}`;
  const operands = [numbered(0, 4), numbered(4, 4), numbered(8, 2), numbered(0, 4)];
  const name = `mma_${kind}_${factor}`;
  return [
    name,
    `INLINE ${sums.type} ${name}(const ${a.type}& a, const ${b.type}& b, ${sums.type} sum, const ${scales.type}& rows, const ${scales.type}& columns) {
  asm volatile("mma.sync.aligned.m16n8k${k}.row.col.kind::${kind}.block_scale.scale_vec::${count}X.${types} {${operands.join("}, {")}}, %10, {0, 0}, %11, {0, 0};"
               : ${sums.written("sum", "+")}
               : ${a.read("a")}, ${b.read("b")}, ${scales.read("rows")}, ${scales.read("columns")});
  return sum;
}`,
  ];
}

export interface WgmmaForm {
  readonly n: number;
  readonly element: DType;
  readonly aInRegisters: boolean;
  readonly transposeA: boolean;
  readonly transposeB: boolean;
  readonly accumulates: boolean;
  readonly isSparse: boolean;
}

export function wgmma({ n, element, aInRegisters, transposeA, transposeB, accumulates, isSparse }: WgmmaForm): Helper {
  const { k: dense, factor, sum } = formOf(element);
  const k = isSparse ? 2 * dense : dense;
  const name = `wgmma_${isSparse ? "sp_" : ""}m64n${n}k${k}_${factor}_${aInRegisters ? "r" : transposeA ? "t" : "s"}${transposeB ? "t" : "s"}${accumulates ? "" : "_first"}`;
  const count = n / 2;
  const [fragment, sums] = [registers(element, 4), registers(block.accumulatorFor(element), count)];
  const a = aInRegisters
    ? { type: `const ${fragment.type}&`, ptx: `{${numbered(count, 4)}}`, bound: fragment.read("a"), count: 4 }
    : { type: "unsigned long long", ptx: `%${count}`, bound: `"l"(a)`, count: 1 };
  const signs = isFloat(element) ? [1, 1] : [];
  const transposes = canTranspose(element) ? [...(aInRegisters ? [] : [+transposeA]), +transposeB] : [];
  return [
    name,
    `INLINE void ${name}(${sums.type}& d, ${a.type} a, unsigned long long b${isSparse ? `, const ${positionWords.type}& positions` : ""}) {
  asm volatile("wgmma.mma_async${isSparse ? ".sp" : ""}.sync.aligned.m64n${n}k${k}.${sum}.${factor}.${factor} {"
      "${wrapped(numbered(0, count), 16, '"\n      "')}"
      "}, ${a.ptx}, %${count + a.count}, ${[...(isSparse ? [`%${count + a.count + 1}`, 0] : []), +accumulates, ...signs, ...transposes].join(", ")};"
      : ${wrapped(sums.written("d", accumulates ? "+" : "="), 8, "\n        ")}
      : ${a.bound}, "l"(b)${isSparse ? `, ${positionWords.read("positions")}` : ""} : "memory");
}`,
  ];
}

/** On sm_120 a copy that names a cluster's memory is a call, for whose sake ptxas ignores setmaxnreg. */
const intoOwnBlock: typeof instruction = (signature, ptx, inputs) => `#if __CUDA_ARCH__ >= 1200
${instruction(signature, ptx.replace("shared::cluster", "shared::cta"), inputs)}
#else
${instruction(signature, ptx, inputs)}
#endif`;

const coordinates = (rank: number): string =>
  range(rank)
    .map((axis) => `int x${axis}`)
    .join(", ");
const boundCoordinates = (rank: number): string => bound("r", rank, (axis) => `x${axis}`);

/** What a hint for the L2 cache adds to a copy's name, instruction, operands and inputs. Its operand has that `number`. */
const cacheHint = (eviction: block.Eviction | undefined, number: number): readonly string[] =>
  eviction ? [`_evict_${eviction}`, ".L2::cache_hint", `, %${number}`, `, "l"(evict_${eviction}())`] : ["", "", "", ""];

/** The last of so many coordinates may be the `offsets` of im2col mode. */
export function tmaLoad(count: number, offsets: number, multicast: boolean, eviction?: block.Eviction): Helper {
  const [ending, hint, policy, policyInput] = cacheHint(eviction, 3 + count + Number(multicast));
  const [rank, mode] = [count - offsets, offsets > 0 ? ".im2col" : ""];
  const name = `tma_load_${rank}d${mode.replace(".", "_")}${multicast ? "_multicast" : ""}${ending}`;
  const suffix = multicast ? ".multicast::cluster" : "";
  const moved = offsets > 0 ? `, {${numbered(3 + rank, offsets)}}` : "";
  const operands = `[%0], [%1, {${numbered(3, rank)}}], [%2]${moved}${multicast ? `, %${3 + count}` : ""}${policy}`;
  const ptx = `cp.async.bulk.tensor.${rank}d.shared::cluster.global${mode}.mbarrier::complete_tx::bytes${suffix}${hint} ${operands};`;
  const shorts = [...range(offsets).map((at) => `x${rank + at}`), ...(multicast ? ["ranks"] : [])];
  const inputs = `"r"(shared_address(to)), "l"(&map), "r"(shared_address(barrier)), ${boundCoordinates(rank)}${shorts.map((each) => `, "h"((unsigned short)${each})`).join("")}`;
  return [
    name,
    (multicast ? instruction : intoOwnBlock)(
      `${name}(const TensorMap& map, int to, int barrier, ${coordinates(count)}${multicast ? ", int ranks" : ""})`,
      ptx,
      inputs + policyInput,
    ),
  ];
}

export function tmaStore(rank: number, adds = false, eviction?: block.Eviction): Helper {
  const [ending, hint, policy, policyInput] = cacheHint(eviction, 2 + rank);
  const name = `tma_${adds ? "add" : "store"}_${rank}d${ending}`;
  const ptx = `cp${adds ? ".reduce" : ""}.async.bulk.tensor.${rank}d.global.shared::cta${adds ? ".add" : ""}.bulk_group${hint} [%0, {${numbered(2, rank)}}], [%1]${policy};`;
  return [
    name,
    instruction(
      `${name}(const TensorMap& map, int from, ${coordinates(rank)})`,
      ptx,
      `"l"(&map), "r"(shared_address(from)), ${boundCoordinates(rank)}${policyInput}`,
    ),
  ];
}
