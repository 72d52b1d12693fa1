/** Conversions of the coded types, as arithmetic on their *codes*: an element's bits, as u8. */
import { type DType, f4e2m1, f8e8m0, f32, i8, i32, isFloat, u8 } from "../dtype.ts";
import { formatOf } from "../float-format.ts";
import type { Builder } from "../structure/builder.ts";
import type { Value } from "../structure/operation.ts";
import { elementOf } from "../structure/type.ts";
import { arithmetic } from "./build.ts";
import * as arith from "./ops.ts";

/** As i8, u8 or f32. */
export function decoded(builder: Builder, codes: Value, dtype: DType): Value {
  const { add, and, bitcast, cast, equal, less, max, mul, number, select, sub, xor } = arithmetic(builder);
  const half = 2 ** (dtype.bits - 1);
  if (!isFloat(dtype)) return dtype.class === "signed" ? cast(sub(xor(codes, half), half), i8) : codes;
  const bits = cast(codes, i32);
  if (dtype === f8e8m0) return select(equal(bits, 255), Number.NaN, bitcast(max(mul(bits, 2 ** 23), 2 ** 22), f32));
  const rest = and(bits, 7);
  const size = select(less(rest, 2), mul(cast(rest, f32), 0.5), bitcast(mul(add(rest, 252), 2 ** 22), f32));
  return mul(size, select(less(bits, 8), number(1, size.type), -1));
}

export function encoded(builder: Builder, source: Value, dtype: DType): Value {
  const { add, and, bitcast, cast, equal, less, lessEqual, max, min, mul, select, shiftRight } = arithmetic(builder);
  const half = 2 ** (dtype.bits - 1);
  if (!isFloat(dtype)) {
    const [least, greatest] = dtype.class === "signed" ? [-half, half - 1] : [0, 2 * half - 1];
    const whole = isFloat(elementOf(source.type)) ? min(max(cast(source, i32), least), greatest) : source;
    return and(cast(whole, u8), 2 * half - 1);
  }
  const single = cast(source, f32);
  const [bits, size] = [bitcast(single, i32), builder.value(arith.Abs, { source: single })];
  if (dtype !== f4e2m1) {
    const power = shiftRight(add(min(and(bits, 2 ** 31 - 1), 254 * 2 ** 23), 2 ** 23 - 1), 23);
    return cast(select(equal(size, size), select(lessEqual(size, 2 ** -127), 0, power), 255), u8);
  }
  const values = [...(formatOf(dtype)?.table().subarray(0, half) ?? [])];
  // A tie goes to the even code.
  const passed = values
    .slice(1)
    .map((above, code) => (code % 2 === 1 ? lessEqual : less)((values[code] + above) / 2, size));
  return passed.reduce(
    (code, isPast) => add(code, cast(isPast, u8)),
    mul(cast(and(less(bits, 0), equal(size, size)), u8), half),
  );
}
