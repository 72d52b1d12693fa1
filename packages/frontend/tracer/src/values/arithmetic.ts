/** The arithmetic and the reductions of a kernel's values, as methods. */
import { arith, refuse, type Value } from "@core/ir";
import { entryPoints } from "../calls/entry-points.ts";
import { refuseSubscripts } from "../calls/subscripts.ts";
import { log1p, sigmoid, silu, softplus } from "./activations.ts";
import {
  anything,
  binary,
  bits,
  type Domain,
  floats,
  flooredQuotient,
  flooredRemainder,
  fusedMultiplyAdd,
  integers,
  numbers,
  reduce,
  roundWith,
  select,
  truncate,
  unary,
} from "./elementwise.ts";
import { isLiteral, type Literal, type Term } from "./promotion.ts";
import type { Operand, Tile } from "./traced.ts";

export const describeOperand = (operand: unknown): string => (Array.isArray(operand) ? "a list" : String(operand));

export function termOf(operand: Arithmetic | Literal): Term {
  if (operand instanceof Arithmetic) return operand.toValue();
  return isLiteral(operand) ? operand : refuse(`expected a traced value or a number, not ${describeOperand(operand)}`);
}

/** Each method makes a new tile. Operands broadcast as in NumPy. */
export abstract class Arithmetic {
  /** @internal The IR's value for the contents, as they are at this point of the trace. */
  abstract toValue(): Value;
  /** @internal */
  protected abstract tileOf(value: Value): Tile;

  add(other: Operand): Tile {
    return this.#zip(arith.Add, numbers, this, other);
  }
  sub(other: Operand): Tile {
    return this.#zip(arith.Sub, numbers, this, other);
  }
  mul(other: Operand): Tile {
    return this.#zip(arith.Mul, numbers, this, other);
  }
  /** Integers truncate. */
  div(other: Operand): Tile {
    return this.#zip(arith.Div, numbers, this, other);
  }
  /** Has the sign of the dividend. */
  rem(other: Operand): Tile {
    return this.#zip(arith.Rem, numbers, this, other);
  }
  floorDiv(other: Operand): Tile {
    return this.tileOf(flooredQuotient(this.toValue(), termOf(other)));
  }
  /** Has the sign of the divisor. */
  mod(other: Operand): Tile {
    return this.tileOf(flooredRemainder(this.toValue(), termOf(other)));
  }
  ceilDiv(other: Operand): Tile {
    return this.#zip(arith.CeilDiv, integers, this, other);
  }
  minimum(other: Operand): Tile {
    return this.#zip(arith.Min, numbers, this, other);
  }
  maximum(other: Operand): Tile {
    return this.#zip(arith.Max, numbers, this, other);
  }
  pow(other: Operand): Tile {
    return this.#zip(arith.Pow, floats, this, other);
  }
  /** this · factor + addend, rounded once. */
  fma(factor: Operand, addend: Operand): Tile {
    return this.tileOf(fusedMultiplyAdd(this.toValue(), termOf(factor), termOf(addend)));
  }
  neg(): Tile {
    return this.#map(arith.Neg, numbers);
  }
  abs(): Tile {
    return this.#map(arith.Abs, numbers);
  }
  reciprocal(): Tile {
    return this.#zip(arith.Div, floats, 1, this);
  }
  exp(): Tile {
    return this.#map(arith.Exp, floats);
  }
  exp2(): Tile {
    return this.#map(arith.Exp2, floats);
  }
  log(): Tile {
    return this.#map(arith.Log, floats);
  }
  log2(): Tile {
    return this.#map(arith.Log2, floats);
  }
  sqrt(): Tile {
    return this.#map(arith.Sqrt, floats);
  }
  rsqrt(): Tile {
    return this.#map(arith.Rsqrt, floats);
  }
  sin(): Tile {
    return this.#map(arith.Sin, floats);
  }
  cos(): Tile {
    return this.#map(arith.Cos, floats);
  }
  tanh(): Tile {
    return this.#map(arith.Tanh, floats);
  }
  erf(): Tile {
    return this.#map(arith.Erf, floats);
  }
  /** log(1 + this), with all its digits near zero. */
  log1p(): Tile {
    return this.tileOf(log1p(this.toValue()));
  }
  sigmoid(): Tile {
    return this.tileOf(sigmoid(this.toValue()));
  }
  /** this · sigmoid(this) */
  silu(): Tile {
    return this.tileOf(silu(this.toValue()));
  }
  /** log(1 + exp(this)), which overflows nowhere. */
  softplus(): Tile {
    return this.tileOf(softplus(this.toValue()));
  }
  floor(): Tile {
    return this.tileOf(roundWith(arith.Floor, this.toValue()));
  }
  ceil(): Tile {
    return this.tileOf(roundWith(arith.Ceil, this.toValue()));
  }
  /** Ties go to even. */
  round(): Tile {
    return this.tileOf(roundWith(arith.Round, this.toValue()));
  }
  trunc(): Tile {
    return this.tileOf(truncate(this.toValue()));
  }

  // Bits and predicates

  and(other: Operand): Tile {
    return this.#zip(arith.And, bits, this, other);
  }
  or(other: Operand): Tile {
    return this.#zip(arith.Or, bits, this, other);
  }
  xor(other: Operand): Tile {
    return this.#zip(arith.Xor, bits, this, other);
  }
  not(): Tile {
    return this.#map(arith.Not, bits);
  }
  shiftLeft(other: Operand): Tile {
    return this.#zip(arith.ShiftLeft, integers, this, other);
  }
  shiftRight(other: Operand): Tile {
    return this.#zip(arith.ShiftRight, integers, this, other);
  }
  eq(other: Operand): Tile {
    return this.#zip(arith.Equal, anything, this, other);
  }
  ne(other: Operand): Tile {
    return this.#zip(arith.NotEqual, anything, this, other);
  }
  lt(other: Operand): Tile {
    return this.#zip(arith.Less, numbers, this, other);
  }
  le(other: Operand): Tile {
    return this.#zip(arith.LessEqual, numbers, this, other);
  }
  gt(other: Operand): Tile {
    return this.#zip(arith.Less, numbers, other, this);
  }
  ge(other: Operand): Tile {
    return this.#zip(arith.LessEqual, numbers, other, this);
  }
  select(whenTrue: Operand, whenFalse: Operand): Tile {
    return this.tileOf(select(this.toValue(), termOf(whenTrue), termOf(whenFalse)));
  }

  // Reductions, which keep their axis with extent 1

  sum(axis: number): Tile {
    return this.tileOf(reduce("add", this.toValue(), axis));
  }
  product(axis: number): Tile {
    return this.tileOf(reduce("mul", this.toValue(), axis));
  }
  min(axis: number): Tile {
    return this.tileOf(reduce("min", this.toValue(), axis));
  }
  max(axis: number): Tile {
    return this.tileOf(reduce("max", this.toValue(), axis));
  }

  #map(definition: arith.UnaryDefinition, domain: Domain): Tile {
    return this.tileOf(unary(definition, domain, this.toValue()));
  }

  #zip(definition: arith.BinaryDefinition, domain: Domain, x: Operand | this, y: Operand | this): Tile {
    return this.tileOf(binary(definition, domain, termOf(x), termOf(y)));
  }
}

entryPoints(Arithmetic.prototype);
refuseSubscripts(Arithmetic.prototype, "a tile or a view", "write x.at(i) for x[i], and y.at(i).set(v) for y[i] = v");
