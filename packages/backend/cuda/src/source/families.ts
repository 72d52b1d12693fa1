/** The helpers of emitted CUDA that come in many forms. Each function gives one form's name and text. */
import type { DType } from "@core/ir";
import { cppType, type Helper, range, thread } from "@dialect/gpu-layout";
import { instruction } from "./prelude.ts";

/** `%3, %4, %5` */
const numbered = (first: number, count: number): string =>
  range(count)
    .map((at) => `%${first + at}`)
    .join(", ");
const bound = (constraint: string, count: number, operand: (at: number) => string): string =>
  range(count)
    .map((at) => `"${constraint}"(${operand(at)})`)
    .join(", ");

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
  const type = cppType(new thread.VectorType(element, 2 * matrices));
  return [
    name,
    `INLINE ${type} ${name}(int row) {
  ${type} out;
  asm volatile("ldmatrix.sync.aligned.m8n8.x${matrices}${transposed ? ".trans" : ""}.shared.b16 {${numbered(0, matrices)}}, [%${matrices}];"
               : ${bound("=r", matrices, (at) => `out.word[${at}]`)} : "r"(shared_address(row)) : "memory");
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

export function mma({ name: type }: DType): Helper {
  const name = `mma_m16n8k16_${type}`;
  return [
    name,
    `INLINE Vector<float, 4> ${name}(const Packed<${type}, 8>& a, const Packed<${type}, 4>& b, Vector<float, 4> sum) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.${type}.${type}.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : ${bound("+f", 4, (at) => `sum.item[${at}]`)}
               : ${bound("r", 4, (at) => `a.word[${at}]`)}, ${bound("r", 2, (at) => `b.word[${at}]`)});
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
}

export function wgmma({
  n,
  element: { name: type },
  aInRegisters,
  transposeA,
  transposeB,
  accumulates,
}: WgmmaForm): Helper {
  const name = `wgmma_m64n${n}k16_${type}_${aInRegisters ? "r" : transposeA ? "t" : "s"}${transposeB ? "t" : "s"}${accumulates ? "" : "_first"}`;
  const sums = n / 2;
  const a = aInRegisters
    ? {
        type: `const Packed<${type}, 8>&`,
        ptx: `{${numbered(sums, 4)}}`,
        bound: bound("r", 4, (at) => `a.word[${at}]`),
        count: 4,
      }
    : { type: "unsigned long long", ptx: `%${sums}`, bound: `"l"(a)`, count: 1 };
  const flags = [+accumulates, 1, 1, ...(aInRegisters ? [] : [+transposeA]), +transposeB].join(", ");
  return [
    name,
    `INLINE void ${name}(Vector<float, ${sums}>& sum, ${a.type} a, unsigned long long b) {
  float* d = sum.item;
  asm volatile("wgmma.mma_async.sync.aligned.m64n${n}k16.f32.${type}.${type} {"
      "${wrapped(numbered(0, sums), 16, '"\n      "')}"
      "}, ${a.ptx}, %${sums + a.count}, ${flags};"
      : ${wrapped(
        bound(accumulates ? "+f" : "=f", sums, (at) => `d[${at}]`),
        8,
        "\n        ",
      )}
      : ${a.bound}, "l"(b) : "memory");
}`,
  ];
}

const coordinates = (rank: number): string =>
  range(rank)
    .map((axis) => `int x${axis}`)
    .join(", ");
const boundCoordinates = (rank: number): string => bound("r", rank, (axis) => `x${axis}`);

export function tmaLoad(rank: number, multicast: number | undefined): Helper {
  const name = `tma_load_${rank}d${multicast ? `_multicast${multicast}` : ""}`;
  const suffix = multicast ? ".multicast::cluster" : "";
  const operands = `[%0], [%1, {${numbered(3, rank)}}], [%2]${multicast ? `, %${3 + rank}` : ""}`;
  const ptx = `cp.async.bulk.tensor.${rank}d.shared::cluster.global.mbarrier::complete_tx::bytes${suffix} ${operands};`;
  const inputs = `"r"(shared_address(to)), "l"(&map), "r"(shared_address(barrier)), ${boundCoordinates(rank)}${multicast ? `, "h"((unsigned short)${multicast})` : ""}`;
  return [name, instruction(`${name}(const TensorMap& map, int to, int barrier, ${coordinates(rank)})`, ptx, inputs)];
}

export function tmaStore(rank: number): Helper {
  const name = `tma_store_${rank}d`;
  const ptx = `cp.async.bulk.tensor.${rank}d.global.shared::cta.bulk_group [%0, {${numbered(2, rank)}}], [%1];`;
  return [
    name,
    instruction(
      `${name}(const TensorMap& map, int from, ${coordinates(rank)})`,
      ptx,
      `"l"(&map), "r"(shared_address(from)), ${boundCoordinates(rank)}`,
    ),
  ];
}
