/**
 * An access by a tile of offsets becomes an access through a window, where the two provably touch the same elements.
 * Everything that a descriptor gets then follows: copies that run ahead, the bulk engine, and addresses in few registers.
 *
 *   offsets  (64·m + i)·stride₀ + (32·k + j)·stride₁      →   origin [64·m, 32·k]
 *   mask     64·m + i < M  and  j < K − 32·k              →   end    [M, K]
 *
 * Offsets may run from one row into the next, where a window stops at the row's end. So each coordinate must be known
 * to lie within its own axis, by the mask or by its range.
 */
import {
  arith,
  arithmetic,
  Builder,
  bool,
  eliminateDeadCode,
  type IntegerFacts,
  index,
  type OpOf,
  provesAtMost,
  type Value,
} from "@core/ir";
import {
  materialise,
  movedBy,
  negated,
  numeral,
  type Polynomial,
  Polynomials,
  quotient,
  sum,
  type Term,
  times,
  unknown,
  varies,
} from "../../analysis/polynomials.ts";
import { Gather, Load, Store, sizesOf, Window } from "../../ir/block/memory.ts";
import { pipelineAround } from "../../ir/block/pipelining.ts";
import { describeTensor, factsOf, type ProgramOp, Require, Stride } from "../../ir/block/program.ts";
import { Scatter } from "../../ir/block/scatter.ts";
import { Broadcast, Dot, Permute } from "../../ir/block/tiles.ts";
import { memoryType, tileType, WindowType } from "../../ir/block/types.ts";
import { note } from "../../ir/kernels.ts";
import type { ProgramPass } from "../../target/compilation.ts";

type Access = OpOf<typeof Gather> | OpOf<typeof Scatter>;

/** Why an access stays as it is, and what to write. It ends the sentence "… since". */
type Obstacle = string;

/** Where an access lies along one axis of its tensor. */
interface Span {
  readonly origin: Polynomial;
  /** The axis of the tile that counts up from the origin, if any does. */
  readonly along: number | undefined;
  readonly starts: Polynomial[];
  readonly ends: Polynomial[];
}

/** Whether `change` removes all that is unknown of an origin, and so bounds that very coordinate. */
function cancels(change: Polynomial, origin: Polynomial): boolean {
  const unknowns = origin.filter(({ factors }) => factors.length > 0);
  return unknowns.length > 0 && sum(unknowns, change).length === change.length - unknowns.length;
}

/** Makes `margin ≥ 0` an edge of the span, if it is about that span's coordinate. */
function addEdge({ origin, along, starts, ends }: Span, margin: Polynomial): boolean {
  const [counting, ...others] = margin.filter(varies);
  if (counting?.axis !== along || others.length > 0 || counting?.factors.length > 0) return false;
  const rest = margin.filter((term) => !varies(term));
  const slope = counting?.coefficient ?? (cancels(rest, origin) ? -1 : cancels(negated(rest), origin) ? 1 : 0);
  if (slope === -1) ends.push(sum(origin, rest, numeral(1)));
  if (slope === 1) starts.push(sum(origin, negated(rest)));
  return Math.abs(slope) === 1;
}

class Raising {
  readonly #facts: IntegerFacts;
  readonly #polynomials: Polynomials;
  /** Each equality that the program requires, both ways round. */
  readonly #equalities: readonly (readonly Value[])[];

  constructor(program: ProgramOp) {
    this.#facts = factsOf(program);
    this.#polynomials = new Polynomials(this.#facts);
    const sidesOf = ({ producer }: Value): (readonly Value[])[] => {
      if (producer?.definition === arith.And) return producer.operands.flatMap(sidesOf);
      return producer?.definition === arith.Equal ? [producer.operands, producer.operands.toReversed()] : [];
    };
    this.#equalities = program.findAll(Require).flatMap(({ condition }) => sidesOf(condition));
  }

  /** The window that serves for an access. What it leaves before the access when it fails is dead code. */
  windowFor(access: Access): Value | Obstacle {
    const { base, mask } = access;
    const { shape } = tileType(mask);
    const spans = this.#spansOf(access);
    if (typeof spans === "string") return spans;
    const margins = this.#marginsOf(mask);
    const uniform = margins?.filter((margin) => !spans.some((span) => addEdge(span, margin)));
    if (!uniform || uniform.flat().some(varies))
      return "its mask is more than bounds on single coordinates: load under those, and select afterwards";

    const builder = Builder.before(access);
    const { all, lessEqual, max, min, number, select } = arithmetic(builder);
    const compute = (terms: Polynomial): Value => materialise(builder, terms);
    const [origin, start, end]: Value[][] = [[], [], []];
    for (const [axis, size] of sizesOf(base).entries()) {
      const { along, ...span } = spans[axis];
      const [first, starts, ends] = [compute(span.origin), span.starts.map(compute), span.ends.map(compute)];
      const startsInside = [first, ...starts].some((edge) => provesAtMost(0, edge, this.#facts));
      const endsInside =
        ends.some((edge) => provesAtMost(edge, size, this.#facts)) ||
        provesAtMost(first, size, this.#facts, along === undefined ? 1 : shape[along]) ||
        (along === undefined && this.#isBelow(span.origin, size));
      if (!startsInside || !endsInside) {
        const [side, bound] = startsInside
          ? ["end", `< ${typeof size === "number" ? size : size.name}`]
          : ["start", "≥ 0"];
        return `it may pass the ${side} of axis ${axis}: add that coordinate ${bound} to its mask`;
      }
      origin.push(first);
      start.push(starts.length > 0 ? starts.reduce(max) : number(0, index));
      end.push(ends.length > 0 ? ends.reduce(min) : typeof size === "number" ? number(size, index) : size);
    }
    // Where a condition on the whole tile fails, the window is empty.
    if (uniform.length > 0) end[0] = select(all(uniform.map((margin) => lessEqual(0, compute(margin)))), end[0], 0);
    const axes = shape.map((_, axis) => spans.findIndex(({ along }) => along === axis));
    return builder.value(Window, { base, origin, start, end, axes }, new WindowType(memoryType(base).element, shape));
  }

  /** Sorts the terms of the offsets by the stride that each is a multiple of. */
  #spansOf({ base, indices: [offsets] }: Access): Span[] | Obstacle {
    const terms = this.#polynomials.of(offsets);
    if (!terms)
      return "its offsets do not count up evenly, as when they wrap with % or come from a table: mask an edge in place of wrapping, or gather the rows beforehand";
    const { facts, parameter, sizes } = describeTensor(base);
    const unitAxis = facts?.unitAxis ?? -1;
    const advice = `its offsets are not a coordinate times ${parameter.name}.stride(axis) for each axis: write them so, or B.require that each stride is what they use`;
    const coordinates = sizes.map((): Term[] => []);
    for (const term of terms) {
      const parts = sizes.map((_, axis) => this.#overStride(term, base, axis));
      const found = parts.findIndex((part) => part !== undefined);
      if (found < 0 && unitAxis < 0) return advice;
      coordinates[found < 0 ? unitAxis : found].push(parts[found] ?? term);
    }
    const counts = coordinates.map((coordinate) => sum(coordinate).filter(varies));
    const countsOnce = (extent: number, axis: number): boolean =>
      extent === 1 || counts.flat().filter((term) => term.axis === axis).length === 1;
    const isBox =
      counts.every(({ length }) => length <= 1) &&
      counts.flat().every(({ coefficient, factors }) => coefficient === 1 && factors.length === 0) &&
      tileType(offsets).shape.every(countsOnce);
    if (!isBox) return advice;
    return coordinates.map((coordinate, axis) => ({
      origin: sum(coordinate.filter((term) => !varies(term))),
      along: counts[axis][0]?.axis,
      starts: [],
      ends: [],
    }));
  }

  /** A term over the stride of one axis, or over what the program requires that to be. */
  #overStride(term: Term, tensor: Value, axis: number): Term | undefined {
    const isStride = ({ producer }: Value): boolean =>
      producer?.is(Stride) === true && producer.tensor === tensor && producer.axis === axis;
    const strides = [
      ...term.factors.filter(isStride),
      ...this.#equalities.flatMap(([a, b]) => (isStride(a) ? [b] : [])),
    ];
    return strides
      .map((stride) => this.#polynomials.of(stride))
      .map((divisor) => (divisor?.length === 1 ? quotient(term, divisor[0]) : undefined))
      .find((part) => part !== undefined);
  }

  /** Polynomials that are all at least zero just where the mask is true. */
  #marginsOf(mask: Value): Polynomial[] | undefined {
    const op = mask.producer;
    if (op?.definition === arith.And) {
      const [left, right] = op.operands.map((operand) => this.#marginsOf(operand));
      return left && right && [...left, ...right];
    }
    if (op?.is(arith.Splat) || op?.is(Broadcast) || op?.is(Permute))
      return this.#marginsOf(op.operands[0])?.map((margin) => movedBy(op, margin));
    if (op?.is(arith.Constant) && op.value) return [];
    if (op?.definition === arith.Less || op?.definition === arith.LessEqual) {
      const [low, high] = op.operands.map((operand) => this.#polynomials.of(operand));
      if (low && high) return [sum(high, negated(low), numeral(op.definition === arith.Less ? -1 : 0))];
    }
    return mask.type === bool ? [sum(unknown(mask), numeral(-1))] : undefined;
  }

  /**
   * What the prover cannot show, since it needs the size to be positive, as it is wherever an element is touched:
   * 0, x % size, and x / n for an x below n · size.
   */
  #isBelow(coordinate: Polynomial, size: Value | number): boolean {
    if (coordinate.length === 0) return true;
    const [{ coefficient, factors }] = coordinate;
    const op = coordinate.length === 1 && coefficient === 1 && factors.length === 1 ? factors[0].producer : undefined;
    if (op?.definition === arith.Rem) return op.operands[1] === size;
    if (op?.definition !== arith.Div || this.#facts.of(op.operands[0]).least < 0) return false;
    const { below } = this.#facts.of(op.operands[0]);
    const [limit, parts] = [below, op.operands[1]].map((value) => value && this.#polynomials.of(value));
    const whole = parts && times(parts, typeof size === "number" ? numeral(size) : unknown(size));
    return limit !== undefined && whole !== undefined && sum(limit, negated(whole)).length === 0;
  }
}

const feedsProduct = (tile: Value): boolean =>
  [...tile.users].some((user) =>
    user.is(Dot) ? user.accumulator !== tile : user.is(Permute) && feedsProduct(user.result),
  );

export const raisePointers: ProgramPass = {
  name: "raise-pointers",
  run(program) {
    const raising = new Raising(program);
    for (const op of program.nested) {
      if (!(op.is(Gather) || op.is(Scatter)) || !op.flat || tileType(op.mask).shape.every((extent) => extent === 1))
        continue;
      const window = raising.windowFor(op);
      const builder = Builder.before(op);
      if (typeof window === "string") {
        if (op.is(Gather) && pipelineAround(op) && feedsProduct(op.result))
          note(op, `the load from ${op.base.name} is a gather, which takes no bulk copy, since ${window}`);
      } else if (op.is(Gather)) {
        op.replaceWith(builder.value(Load, { window, fill: op.fill }, op.result.type));
      } else {
        builder.create(Store, { value: op.value, window });
        op.erase();
      }
    }
    eliminateDeadCode(program);
  },
};
