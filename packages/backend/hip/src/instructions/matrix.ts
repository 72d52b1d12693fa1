/**
 * The matrix cores. An MFMA gives each lane four neighbours down a column of its result, but takes four along a row of
 * its A. So it is issued with its operands swapped, as (a · b)ᵀ = bᵀ · aᵀ, and a lane's four then lie along a row:
 *
 *            columns 0–3   4–7    8–11   12–15
 *   row 0    lane 0        16     32     48
 *   row 1    lane 1        17     33     49        … and so on for 16 rows
 *
 * A result is thus stored in runs, and is the next product's left operand where it lies. A WMMA is swapped likewise.
 *
 * A sum does not care in which order its terms come, so the order along K is ours to choose, if both factors share it.
 */
import { type Builder, type DType, elementOf, f32, isFloat, type Value } from "@core/ir";
import { cutToTf32, type Layout, type MmaInstruction, range, Spread, thread } from "@dialect/gpu-layout";
import { type Architecture, isRdna } from "../hardware/architecture.ts";
import { catalogue, type MatrixInstruction } from "./catalogue.ts";
import { Multiply } from "./ops.ts";

const [row, column] = [0, 1];
const side = 16;

/** Sixteen lanes lie side by side, each with `run` neighbours along `axis`. The others follow along it, or are copies. */
const runsAlong = (axis: number, extent: number, run: number, waveSize: number): Layout =>
  new Spread([side, side].with(axis, extent))
    .along("register", axis, run)
    .along("lane", 1 - axis, side)
    .along("lane", axis, waveSize / side)
    .fill("register", [axis]);

/** RDNA 3 deals a result's rows to the halves of the wave in turn. With its lanes in this order, each half gets a run. */
function interleaved(b: Layout): Layout {
  const lanes = b.digits("lane");
  return b.withDigits("lane", [lanes[3], ...lanes.toSpliced(3, 1)]);
}

interface UnitForm {
  readonly name: string;
  /** Of one depth and one width of element. */
  readonly instructions: readonly MatrixInstruction[];
  /** How many instructions make one step, so that a lane reads a whole vector for them. */
  readonly repeats?: number;
  readonly precision?: "tf32";
}

function unitOf(
  { name, instructions, repeats = 1, precision }: UnitForm,
  { family, waveSize }: Architecture,
): MmaInstruction {
  const k = instructions[0].k * repeats;
  const sums = (side * side) / waveSize;
  // On RDNA 3 both halves of the wave give all the factors.
  const factors = family === "rdna3" ? k : (side * k) / waveSize;
  // Runs of 8-bit factors are as long as they can be, and the others as long as a result's, which may become one.
  const run = instructions[0].element.bits === 8 || family === "rdna3" ? factors : Math.min(factors, sums);
  const b = runsAlong(row, k, run, waveSize);

  function multiply(builder: Builder, left: Value, right: Value, initial: Value): Value {
    const element = elementOf(left.type);
    const [{ mnemonic: instruction }] = instructions.filter((candidate) => candidate.element === element);
    const length = factors / repeats;
    const part = (source: Value, first: number): Value => {
      const indices = range(length).map((at) => first + at);
      const taken =
        repeats > 1
          ? builder.value(thread.Pick, { sources: [source], indices }, new thread.VectorType(element, length))
          : source;
      return precision ? cutToTf32(builder, taken) : taken;
    };
    return range(factors, length).reduce(
      (accumulator, first) =>
        builder.value(Multiply, { instruction, a: part(right, first), b: part(left, first), accumulator }),
      initial,
    );
  }

  return {
    ...{ name, precision, warps: 1, m: side, k, n: { step: side, most: side } },
    flushes: family === "cdna2" && instructions[0].element.bits === 16,
    elements: instructions.map(({ element }) => element),
    a: runsAlong(column, k, run, waveSize),
    accumulator: () => runsAlong(column, side, sums, waveSize),
    issue: { kind: "synchronous", b: family === "rdna3" ? interleaved(b) : b, multiply },
  };
}

const suffixOf = (element: DType): string =>
  element.bits === 16 ? "" : element === f32 ? ".f32" : isFloat(element) ? ".fp8" : ".int8";

/** The deepest unit for a type has the plain name, such as `mfma.int8`, and a shallower one adds its depth. */
export function mmaInstructionsOf(architecture: Architecture): MmaInstruction[] {
  const all = catalogue[architecture.family];
  const forms = [...new Set(all.map(({ element }) => suffixOf(element)))].flatMap((suffix): UnitForm[] => {
    const name = `${isRdna(architecture) ? "wmma" : "mfma"}${suffix}`;
    const alike = all.filter(({ element }) => suffixOf(element) === suffix);
    const byDepth = [...new Set(alike.map(({ k }) => k))].map((depth) => ({
      name: `${name}.k${depth}`,
      instructions: alike.filter(({ k }) => k === depth),
    }));
    if (alike[0].element !== f32) return byDepth.with(0, { ...byDepth[0], name });
    const wide = { instructions: alike, repeats: 4 };
    return [{ ...wide, name }, ...byDepth, { ...wide, name: "mfma.tf32", precision: "tf32" }];
  });
  return forms.map((form) => unitOf(form, architecture));
}
