/**
 * MFMA and WMMA with a result of 16 × 16. Item `i` of a lane is in row `lane % 16` of A, and in that column of B, C and D.
 * Where it is along the other axis depends on the family, and on the lane's `group = ⌊lane / 16⌋`. AMD's matrix
 * instruction calculator gives these formulas. It does not know CDNA 4, whose manual keeps those of CDNA 3.
 */
import { decodingTable, type Instruction, instruction } from "@backend/cpu";
import { type DType, type DTypeName, elementOf, isFloat } from "@core/ir";
import { thread } from "@dialect/gpu-layout";
import type { Family } from "../hardware/architecture.ts";
import { Multiply } from "../instructions/ops.ts";

const side = 16;

type Along = (item: number, group: number, items: number) => number;

const inRuns: Along = (item, group, items) => items * group + item;

function placesOf(family: Family, { bits }: DType): { readonly factors: Along; readonly sums: Along } {
  if (family === "rdna3") return { factors: (item) => item, sums: (item, group) => 2 * item + group };
  const inFours: Along = (item, group) => 8 * Math.floor(item / 4) + 4 * group + (item % 4);
  return { factors: family === "rdna4" && bits === 16 ? inFours : inRuns, sums: inRuns };
}

/** What the end of a mnemonic says that the factors are. */
function factorsMeant(ending: string, family: Family): readonly DTypeName[] {
  const kind = family === "cdna3" ? "fnuz" : "";
  const meanings: Readonly<Record<string, readonly DTypeName[]>> = {
    ...{ f32: ["f32"], f16: ["f16"], bf16: ["bf16"], bf16_1k: ["bf16"], i8: ["i8"], iu8: ["i8", "u8"] },
    ...{ fp8_fp8: [`f8e4m3${kind}`], bf8_bf8: [`f8e5m2${kind}`] },
  };
  return meanings[ending] ?? [];
}

/** For each of a wave's cells, `items · lane + item`. */
function tabulate(along: Along, items: number, waveSize: number): { across: Uint8Array; along: Uint8Array } {
  const cells = new Uint8Array(waveSize * items);
  return {
    across: cells.map((_, cell) => Math.floor(cell / items) % side),
    along: cells.map((_, cell) => along(cell % items, Math.floor(cell / items / side), items)),
  };
}

const flushed = (value: number, leastNormal: number): number => (Math.abs(value) < leastNormal ? value * 0 : value);

/** The operands of the product in hand, with K running fastest in both. */
const left = new Float64Array(side * 64);
const right = new Float64Array(side * 64);

/** The manuals leave the order and rounding of the sum open; here it is rounded once. Integers wrap. */
export const multiply = (family: Family): Instruction =>
  instruction(Multiply, (op, operands) => {
    const [a, b, c, d] = [...op.operands, op.result].map((value) => operands.registers(value));
    const [, unit, digits, ending] = /^v_(mfma|wmma)_[fi]32_16x16x(\d+)_?(\w+)$/.exec(op.instruction) ?? [];
    const [element, depth, { waveSize }] = [elementOf(op.a.type), Number(digits), operands];
    const [items, sumItems] = [op.a, op.accumulator].map(({ type }) => thread.lengthOf(type));
    const copies = family === "rdna3" ? 2 : 1;
    const isLegal =
      unit === (family.startsWith("cdna") ? "mfma" : "wmma") &&
      factorsMeant(ending, family).includes(element.name) &&
      items * waveSize === copies * side * depth &&
      sumItems * waveSize === side * side;
    if (!isLegal)
      return (warp) =>
        warp.fault("illegal", `on ${family}, ${op.instruction} takes no ${items} of ${element.name} a lane`);

    const places = placesOf(family, element);
    const [factors, results] = [tabulate(places.factors, items, waveSize), tabulate(places.sums, sumItems, waveSize)];
    const values = element.bits < 32 ? decodingTable(element) : undefined;
    // MIOpen's "MI200 MFMA behavior specifics": subnormal inputs and outputs of these become zero.
    const flushes = family === "cdna2" && element.bits === 16;
    const [leastFactor, leastSum] = flushes ? [element.name === "f16" ? 2 ** -14 : 2 ** -126, 2 ** -126] : [0, 0];
    const cells = side * depth;
    return (warp) => {
      warp.requireAllLanes();
      const { u8, u16, i32, f32 } = warp.registers;
      const [held, sums] = [!values ? f32 : element.bits === 8 ? u8 : u16, isFloat(element) ? f32 : i32];
      for (let cell = 0; cell < cells; cell++) {
        const place = factors.across[cell] * depth + factors.along[cell];
        left[place] = flushed(values ? values[held[a + cell]] : held[a + cell], leastFactor);
        right[place] = flushed(values ? values[held[b + cell]] : held[b + cell], leastFactor);
        if (copies > 1 && (held[a + cell] !== held[a + cells + cell] || held[b + cell] !== held[b + cells + cell]))
          warp.fault("illegal", "lanes 16 to 31 must repeat the factors of lanes 0 to 15");
      }
      for (let cell = 0; cell < side * side; cell++) {
        const row = results.along[cell] * depth;
        const column = results.across[cell] * depth;
        let sum = flushed(sums[c + cell], leastSum);
        for (let k = 0; k < depth; k++) sum += left[row + k] * right[column + k];
        sums[d + cell] = flushed(sum, leastSum);
      }
    };
  });
