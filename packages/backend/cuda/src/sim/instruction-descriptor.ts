/** What a tcgen05.mma is to do (PTX ISA, "Instruction descriptor" and "Matrix Shape"). */
import { bf16, type DType, f8e4m3, f8e5m2, f16, f32, i8, isFloat, u8 } from "@core/ir";
import { type Scaling, scalings } from "./block-scales.ts";

export interface Decoded {
  /** Of e2m1, the bytes that hold two. */
  readonly element: DType;
  readonly m: number;
  readonly n: number;
  readonly transposes: readonly boolean[];
  /** With the first byte of each word that it takes, for A and for B. */
  readonly scaling?: Scaling & { readonly bytes: readonly number[] };
}

/** Each kind's types, by their codes. */
const typesOf: Readonly<Record<string, readonly (DType | undefined)[]>> = {
  f16: [f16, bf16],
  tf32: [undefined, undefined, f32],
  f8f6f4: [f8e4m3, f8e5m2],
  i8: [u8, i8],
  mxf8f6f4: [f8e4m3, f8e5m2],
  mxf4: [undefined, u8],
  mxf4nvf4: [undefined, u8],
};

/** Undefined for any field that is not modelled: sparsity, saturation, negation, sums of f16, factors of two types, or a pair's other layouts. */
export function decodeInstruction(kind: string, idesc: number, isPaired: boolean): Decoded | undefined {
  const field = (first: number, bits: number): number => (idesc >>> first) & (2 ** bits - 1);
  const [element, scaling, n] = [typesOf[kind][field(7, 3)], scalings[kind], 8 * field(17, 6)];
  const transposes = [15, 16].map((bit) => field(bit, 1) === 1);
  if (!element || field(0, 4) + field(6, 1) + field(13, 2) > 0 || field(10, 3) !== field(7, 3)) return undefined;
  if (n === 0 || n > 256 || (element.bits !== 16 && transposes.includes(true))) return undefined;
  if (scaling) {
    const bytes = [field(29, 2), field(4, 2)];
    const isSound =
      field(23, 1) === Number(kind !== "mxf4nvf4") &&
      field(24, 3) + field(31, 1) === 0 &&
      bytes.every((byte) => byte % scaling.count === 0);
    return isSound && field(27, 2) === 1 && !isPaired
      ? { element, m: 128, n, transposes, scaling: { ...scaling, bytes } }
      : undefined;
  }
  const m = 16 * field(24, 5);
  const isShape = (isPaired ? [256] : [64, 128]).includes(m) && n % (m / 8) === 0;
  return isShape && field(23, 1) + field(29, 3) === 0 && field(4, 2) === (isFloat(element) ? 1 : 2)
    ? { element, m, n, transposes }
    : undefined;
}
