/**
 * A warp's product of 16×K by K×N, which is all of an mma.m16n8kK and a quarter of a wgmma.m64nNkK. The two keep A and
 * the accumulator alike (PTX ISA, "Matrix Fragments for mma.m16n8k8", "k16" and "k32", and "for wgmma.mma_async"). A
 * register holds `run` elements and K is 8 · run. With `group = lane / 4` and `quad = lane % 4`, element `e` of register `r`
 *
 *   of A is at row  group + 8 · bit 0 of r,      column  run · quad + e + 4 · run · bit 1 of r
 *   of B is at row  run · quad + e + 4 · run · r,      column  group
 *
 * and dᵢ is at row  group + 8 · bit 1 of i,      column  2 · quad + bit 0 of i + 8 · ⌊i / 4⌋.
 */
import { type Cells, decodingTable } from "@backend/cpu";
import { type DType, f32, isFloat } from "@core/ir";

/** The operands of the product in hand, with K running fastest in both. */
export const left: Float64Array = new Float64Array(16 * 64);
export const right: Float64Array = new Float64Array(256 * 64);

/** How the instructions take one element type. */
export interface Form {
  readonly depth: number;
  readonly elementBytes: number;
  /** An element's value is `values[cells[bits][at] >>> dropped]`. */
  readonly bits: "u8" | "u16" | "u32";
  readonly dropped: number;
  readonly values: Float32Array;
  readonly sums: "f32" | "i32";
  /** For each of a warp's cells, its place in `left` or `right`. */
  readonly placesOfA: Uint16Array;
  readonly placesOfB: Uint16Array;
}

/** "wgmma.mma_async": of 32 bits given as tf32, the low 13 are cut off. */
const tf32Dropped = 13;
const tf32Values = (): Float32Array =>
  new Float32Array(new Uint32Array(2 ** (32 - tf32Dropped)).map((_, kept) => kept << tf32Dropped).buffer);

const forms = new Map<DType, Form>();

export function formOf(element: DType): Form {
  const run = 32 / element.bits;
  const depth = 8 * run;
  const places = (registers: number, step: (register: number) => number): Uint16Array =>
    new Uint16Array(32 * registers * run).map((_, cell) => {
      const word = Math.floor(cell / run);
      const lane = Math.floor(word / registers);
      return (lane >> 2) * depth + run * (lane & 3) + (cell % run) + step(word % registers);
    });
  const form: Form = forms.get(element) ?? {
    depth,
    elementBytes: element.bits / 8,
    bits: `u${element.bits as 8 | 16 | 32}`,
    dropped: element === f32 ? tf32Dropped : 0,
    values: element === f32 ? tf32Values() : decodingTable(element),
    sums: isFloat(element) ? "f32" : "i32",
    placesOfA: places(4, (r) => 8 * depth * (r & 1) + 4 * run * (r >> 1)),
    placesOfB: places(2, (r) => 4 * run * r),
  };
  forms.set(element, form);
  return form;
}

/** Brings the fragments that start at the cell `first` into `left` or `right`. */
export function unpack(side: "a" | "b", form: Form, cells: Cells, first: number): void {
  const [to, places] = side === "a" ? [left, form.placesOfA] : [right, form.placesOfB];
  const [bits, { values, dropped }] = [cells[form.bits], form];
  for (let cell = 0; cell < places.length; cell++) to[places[cell]] = values[bits[first + cell] >>> dropped];
}

/** The form with twice the depth, in which B has four registers. Its A comes by the dense form, and then by `expandLeft`. */
export function sparseFormOf(dense: Form): Form {
  const [depth, run] = [2 * dense.depth, dense.depth / 8];
  const placesOfB = new Uint16Array(32 * 4 * run).map((_, cell) => {
    const [lane, register] = [Math.floor(cell / (4 * run)), Math.floor(cell / run) % 4];
    return (lane >> 2) * depth + run * (lane & 3) + (cell % run) + 4 * run * register;
  });
  return { ...dense, depth, placesOfB };
}

/**
 * Spreads `left` out by each lane's register of positions, with the selector 0. False if two positions are not in rising order.
 * For 16 bits, lane 4g + j has columns 16j on: of row g in its low half, and of row g + 8 in its high. For 8 bits, it has columns
 * 32 · bit 1 of j on, of row g + 8 · bit 0 of j.
 */
export function expandLeft({ depth, elementBytes }: Form, cells: Cells, first: number): boolean {
  const kept = left.slice(0, 8 * depth);
  left.fill(0);
  for (let row = 0; row < 16; row++)
    for (let four = 0; four < depth / 4; four++) {
      const [j, nibble] =
        elementBytes === 2 ? [four >> 2, (four & 3) + 4 * (row >> 3)] : [2 * (four >> 3) + (row >> 3), four & 7];
      const bits = cells.u16[first + 2 * (4 * (row & 7) + j) + (nibble >> 2)] >> (4 * (nibble & 3));
      const places = [bits & 3, (bits >> 2) & 3];
      if (places[0] >= places[1]) return false;
      for (const [at, place] of places.entries())
        left[row * depth + 4 * four + place] = kept[(row * depth) / 2 + 2 * four + at];
    }
  return true;
}

export const unorderedPositions = "the two positions of a sparse factor's four are not in rising order";

/**
 * Adds `left · right` to the accumulator at the cell `first`, one lane's 2×2 elements at a time. The manual leaves the
 * order and rounding of the sum open; here it is rounded once. Integers wrap.
 */
export function accumulate(form: Form, cells: Cells, first: number, n: number): void {
  const [a, b, sums, depth] = [left, right, cells[form.sums], form.depth];
  for (let lane = 0, cell = first; lane < 32; lane++) {
    const row = (lane >> 2) * depth;
    for (let column = 2 * (lane & 3) * depth; column < n * depth; column += 8 * depth, cell += 4) {
      let d0 = sums[cell];
      let d1 = sums[cell + 1];
      let d2 = sums[cell + 2];
      let d3 = sums[cell + 3];
      for (let k = 0; k < depth; k++) {
        const upper = a[row + k];
        const lower = a[row + 8 * depth + k];
        const even = b[column + k];
        const odd = b[column + depth + k];
        d0 += upper * even;
        d1 += upper * odd;
        d2 += lower * even;
        d3 += lower * odd;
      }
      sums[cell] = d0;
      sums[cell + 1] = d1;
      sums[cell + 2] = d2;
      sums[cell + 3] = d3;
    }
  }
}
