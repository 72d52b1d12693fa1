/**
 * Decides what lies in memory. From the outputs backwards, each op joins the one group that reads it, or else starts its own.
 * A group knows the positions at which it reads each value, as functions of the position that it computes. That is all that
 * the rules need: a product may join where it is read at that very position, and a reduction where it is read at its row. So a
 * softmax or a norm is one group however it is spelt.
 */

import { arith, elementOf, isFloat, type Operation, type Value } from "@core/ir";
import { fixedValues } from "../analysis/fixed.ts";
import { isIntegerProduct } from "../analysis/quantised.ts";
import { beforeWidening, isFree, readsOf, rowLength } from "../analysis/reads.ts";
import {
  Attend,
  Call,
  Check,
  Constant,
  Cumsum,
  Gather,
  type GraphOp,
  isProduct,
  isSplit,
  Keep,
  Matmul,
  type MatmulOp,
  Reduce,
  type ReduceOp,
  Scatter,
  standsAlone,
  View,
} from "../dialect/ops.ts";
import { Position } from "../dialect/position.ts";
import { ArrayType, sizeOfArray } from "../dialect/types.ts";
import { coversSource, isReshape, mapOf, throughMap } from "../dialect/views.ts";
import { type Size, times } from "../sizes/size.ts";
import { codeSizeOf, largestEpilogue, largestKernel } from "./code-size.ts";
import { type Destination, decodesWeights, destinationOf, factorsIn, isGemv, outputOf } from "./memory-views.ts";
import { isRepeated, prologueSource } from "./prologue.ts";

/** An op is computed once for each position at which it is read. */
const mostRepeats = 4;

/** Why a value lies in memory, as a user is told. */
const boundaries = {
  output: "it is an output of the model",
  factor: "a product copies it from memory",
  shared: "several kernels read it",
  weight: "it depends on no input, and so is computed once",
  scheduled: "a running sum or a scatter ends its kernel",
  secondAnchor: "only arithmetic fuses between the two products of an attention",
  repeated: `its reader takes it at more than ${mostRepeats} places, and would compute it for each`,
  otherRows: "its reader does not work on the same rows as its reduction",
  rearranged: "its reader reduces or rearranges a product's result",
  occupied: "its reader has a product or a reduction of its own",
  checked: "all these indices are checked, and its reader takes only some",
  called: "a kernel of your own takes it or gives it",
  recurrent: "a recurrence takes it or gives it",
  kept: "it is a narrow weight, and stays so",
  full: "its reader is as large as a kernel can be, and still compile quickly",
} as const;
export type Boundary = (typeof boundaries)[keyof typeof boundaries];

/** For each value that follows on from a product or a reduction, that op: its anchor. It should stay out of a group that this cannot join. */
function upstreamAnchors(graph: GraphOp, fixed: ReadonlySet<Value>): Map<Value, Operation> {
  const anchors = new Map<Value, Operation>();
  const order = new Map(graph.body.operations.map((op, at) => [op, at]));
  /** One number that follows from the range of an array, and that several ops read, as a scale for its codes is. It will lie in memory. */
  const isSharedBound = (value: Value): boolean => {
    const anchor = anchors.get(value);
    const isOfRange = anchor?.is(Reduce) && (anchor.kind === "min" || anchor.kind === "max");
    return isOfRange === true && sizeOfArray(value) === 1 && !value.hasOneUse;
  };
  const anchorOf = (op: Operation): Operation | undefined => {
    if (isProduct(op) || op.is(Reduce)) return op;
    const varying = op.operands.filter((operand) => !fixed.has(operand) && !isSharedBound(operand));
    // Of several reductions the latest is taken, since it may follow on from the others.
    const [anchor] = varying
      .flatMap((operand) => anchors.get(operand) ?? [])
      .sort((a, b) => +b.is(Reduce) - +a.is(Reduce) || (order.get(b) ?? 0) - (order.get(a) ?? 0));
    if (!anchor || !(op.definition.elementwise || op.is(View))) return undefined;
    if (op.is(View) && !isReshape(op)) {
      const position = Position.variable("i", sizeOfArray(op.result));
      const spreadsRows =
        anchor.is(Reduce) &&
        sizeOfArray(op.result) === sizeOfArray(anchor.source) &&
        throughMap(mapOf(op), position).key === position.div(rowLength(anchor)).key;
      return spreadsRows ? anchor : undefined;
    }
    // Sums of codes are wide, and their scales and zero points may be known only in the run.
    const whole = isIntegerProduct(anchor) ? varying.filter((operand) => !isRepeated(operand)) : varying;
    return anchor.is(Reduce) || (whole.length === 1 && whole[0].hasOneUse) ? anchor : undefined;
  };
  for (const op of graph.body.operations) {
    const anchor = anchorOf(op);
    if (anchor) anchors.set(op.result, anchor);
  }
  return anchors;
}

/**
 * Whether each reader had better compute it than read it: one instruction, on arrays that are far smaller, and at most one other, which
 * is stored anyway. That is x − mean, or a mask that is made of a row and a table.
 */
function isCheap(op: Operation): boolean {
  if (!op.definition.elementwise || op.is(Check) || op.is(arith.Cast) || codeSizeOf(op) > 1) return false;
  const isSmall = (value: Value): boolean =>
    isRepeated(value) ||
    (value.hasOneUse && value.producer?.operands.every(isRepeated) === true && isCheap(value.producer));
  const isShared = (value: Value): boolean =>
    !value.hasOneUse || (value.producer?.is(View) === true && isShared(value.producer.operands[0]));
  const [whole, ...others] = op.operands.filter((operand) => !isSmall(operand));
  return !whole || (op.definition === arith.Sub && others.length === 0 && isShared(whole));
}

interface Joined {
  readonly read: readonly Value[];
  readonly stored: readonly Value[];
}

export class Group {
  readonly root: Value;
  /** Why the root did not join those that read it. */
  readonly boundary: Boundary;
  readonly members = new Set<Operation>();
  readonly #destination: Destination;
  readonly #own: Position;
  readonly #reads = new Map<Value, Map<string, Position>>();
  /** The products, or one reduction that stands for all, or an op with a schedule of its own. */
  readonly #anchors: Operation[] = [];
  /** The values of which it reads every element. */
  readonly #whole = new Set<Value>();
  #codeSize = 0;

  constructor(root: Value, boundary: Boundary) {
    this.boundary = boundary;
    this.root = root;
    this.#destination = destinationOf(root);
    this.#own = Position.variable("i", sizeOfArray(root));
    for (const view of this.#destination.views) this.members.add(view);
  }

  get isAttention(): boolean {
    return this.#anchors[0]?.is(Attend) ?? false;
  }

  /** The first value that it reads. */
  start(): Value {
    this.#read(this.#destination.source, this.#own);
    this.#whole.add(this.#destination.source);
    return this.#destination.source;
  }

  /** Why it could not take `anchor`, which is `value` or leads to it, if it could not. */
  objection(value: Value, anchor: Operation | undefined): Boundary | undefined {
    const positions = this.#positionsOf(value);
    const op = value.producer as Operation;
    if (op.is(Cumsum) || op.is(Scatter)) return value === this.root ? undefined : boundaries.scheduled;
    if (op.is(Check) && !isFloat(elementOf(value.type)) && !this.#whole.has(value)) return boundaries.checked;
    // What lies between the two products of an attention has nowhere else to go.
    if (this.#anchors.length === 1 && this.isAttention && positions.every(({ key }) => key === this.#score().key))
      return op.is(Matmul) || !(isProduct(op) || op.is(Reduce)) ? undefined : boundaries.secondAnchor;
    if (!this.#hasRoomFor(op, positions)) return boundaries.full;
    if (!anchor || this.#repeats(anchor)) return positions.length <= mostRepeats ? undefined : boundaries.repeated;
    if (anchor.is(Reduce))
      return this.#admitsRows(anchor, sizeOfArray(value), positions) ? undefined : boundaries.otherRows;
    const isInPlace =
      sizeOfArray(value) === sizeOfArray(this.root) && positions.every(({ key }) => key === this.#own.key);
    return isInPlace ? this.#objectionTo(anchor) : boundaries.rearranged;
  }

  /** Gives the values that it then reads, in passing and from memory. A product may compute its left factor from `source`. */
  join(op: Operation, source?: Value): Joined {
    this.members.add(op);
    this.#codeSize += codeSizeOf(op) * this.#positionsOf(op.result).length;
    // An attention skips the tiles of scores that its mask hides.
    if (this.#whole.has(op.result) && !op.is(Attend) && (!op.is(View) || coversSource(op)))
      for (const operand of op.is(Gather) ? [op.rows] : op.operands) this.#whole.add(operand);
    if (isProduct(op) || op.is(Cumsum) || op.is(Scatter) || (op.is(Reduce) && this.#anchors.length === 0))
      this.#anchors.push(op);
    if (isProduct(op)) {
      // An attention's first product, and one of a pair, have no prologue.
      const prepared = this.#anchors.length === 1 ? source : undefined;
      const factors = factorsIn(op, prepared);
      for (const view of factors.flatMap(({ views }) => views)) this.members.add(view);
      const [first] = op.operands;
      if (op.is(Attend)) this.#read(first, this.#score());
      else if (prepared) this.#read(first, Position.variable("factor", sizeOfArray(first)));
      return { read: op.is(Attend) || prepared ? [first] : [], stored: factors.map(({ buffer }) => buffer) };
    }
    const reads = op.is(Scatter)
      ? op.operands.map((operand) => [operand, Position.variable("any", sizeOfArray(operand))] as const)
      : this.#positionsOf(op.result).flatMap((position) => readsOf(op, position));
    for (const [operand, position] of reads) this.#read(operand, position);
    // A segment that no position reaches is still an operand.
    return { read: op.operands.filter(({ type }) => type instanceof ArrayType), stored: [] };
  }

  /** Each block reads all of a single row anyway, so it takes the row's norm for itself. It widens or decodes narrow weights too. */
  joinGemv(product: MatmulOp, anchor: Operation | false | undefined): Joined {
    const [row, matrix] = this.join(product).stored;
    const read = anchor && this.#repeats(anchor) ? [row] : [];
    if (read.length > 0) this.#read(row, Position.variable("column", sizeOfArray(row)));
    const stored = read.length > 0 ? [] : [row];
    if (decodesWeights(product)) {
      this.#read(matrix, Position.variable("factor", sizeOfArray(matrix)));
      return { read: [...read, matrix], stored };
    }
    const weights = beforeWidening(matrix);
    if (weights !== matrix) this.members.add(matrix.producer as Operation);
    return { read, stored: [...stored, weights] };
  }

  #hasRoomFor(op: Operation, positions: readonly Position[]): boolean {
    // A prologue was measured as a whole, and cannot be cut.
    if (positions.some((position) => position.strideOf("factor") === 1)) return true;
    const isTiled = [op, ...this.#anchors].some((each) => isProduct(each) && !isGemv(each));
    return this.#codeSize + codeSizeOf(op) * positions.length <= (isTiled ? largestEpilogue : largestKernel);
  }

  #repeats(anchor: Operation): boolean {
    const [product] = this.#anchors;
    return (
      isGemv(product) &&
      anchor.is(Reduce) &&
      sizeOfArray(anchor.result) === 1 &&
      rowLength(anchor) === sizeOfArray(product.operands[0])
    );
  }

  #score(): Position {
    return Position.variable("score", sizeOfArray(this.#anchors[0].operands[0]));
  }

  #read(value: Value, position: Position): void {
    this.#reads.set(value, (this.#reads.get(value) ?? new Map()).set(position.key, position));
  }

  #positionsOf(value: Value): Position[] {
    return [...(this.#reads.get(value)?.values() ?? [])];
  }

  #admitsRows(reduction: ReduceOp, size: Size, positions: readonly Position[]): boolean {
    const [rows, length] = [sizeOfArray(reduction.result), rowLength(reduction)];
    const [other = reduction] = this.#anchors;
    if (!other.is(Reduce) || sizeOfArray(other.result) !== rows || rowLength(other) !== length) return false;
    const rowOf = (position: Position, of: Size): Position | undefined =>
      of === rows ? position : of === times(rows, length) ? position.div(length) : undefined;
    const own = rowOf(this.#own, sizeOfArray(this.root));
    if (!own || positions.length > mostRepeats) return false;
    const read = positions.map((position) => rowOf(position, size));
    const [first] = this.#anchors.length > 0 ? this.#positionsOf(other.result) : read;
    // A result of whole rows may take them in any one order.
    const row = sizeOfArray(this.root) !== rows && first?.isSteadyOver("i", length) ? first : own;
    return read.every((each) => each?.key === row.key);
  }

  #objectionTo(product: Operation): Boundary | undefined {
    const [sibling, ...more] = this.#anchors;
    if (!outputOf(product, this.#destination)) return boundaries.rearranged;
    const isPair = more.length === 0 && sibling?.is(Matmul) && product.is(Matmul) && sibling.a === product.a;
    const areAlike = (): boolean => isGemv(sibling) === isGemv(product) && isSplit(sibling) === isSplit(product);
    return !sibling || (isPair && areAlike()) ? undefined : boundaries.occupied;
  }
}

/** Every group, each after those whose results it reads. */
export function findGroups(graph: GraphOp): Group[] {
  const fixed = fixedValues(graph);
  const anchors = upstreamAnchors(graph, fixed);
  const stored = new Map<Value, Boundary>(graph.body.terminator.operands.map((value) => [value, boundaries.output]));
  const readers = new Map<Value, Set<Group>>();
  const groups: Group[] = [];
  const addReader = (value: Value, group: Group): unknown =>
    readers.set(value, (readers.get(value) ?? new Set()).add(group));
  const sourceFor = (op: Operation): Value | undefined =>
    isProduct(op) && !fixed.has(op.operands[0]) ? prologueSource(op, (value) => anchors.has(value)) : undefined;
  const join = (group: Group, op: Operation): void => {
    const joined =
      op.is(Matmul) && isGemv(op) && !group.isAttention
        ? group.joinGemv(op, !fixed.has(op.a) && anchors.get(op.a))
        : group.join(op, sourceFor(op));
    for (const value of joined.read) addReader(value, group);
    for (const value of joined.stored) stored.set(value, stored.get(value) ?? boundaries.factor);
  };

  for (const op of graph.body.operations.reverse()) {
    const [value] = op.results;
    if (standsAlone(op)) {
      const boundary = op.is(Call) ? boundaries.called : boundaries.recurrent;
      groups.push(new Group(value, boundary));
      groups[groups.length - 1].members.add(op);
      for (const operand of op.operands) stored.set(operand, stored.get(operand) ?? boundary);
      continue;
    }
    if (op.is(Keep)) stored.set(op.source, stored.get(op.source) ?? boundaries.kept);
    if (!(value?.type instanceof ArrayType) || op.is(Constant)) continue;
    if (sizeOfArray(value) === 0) continue;
    const reading = [...(readers.get(value) ?? [])];
    const [only] = reading;
    const objection = (): Boundary | undefined => {
      if (reading.length === 0 || isFree(op)) return undefined;
      const takesIt = (group: Group): boolean => !fixed.has(group.root) && !group.objection(value, undefined);
      if (reading.length > 1)
        return !fixed.has(value) && !anchors.has(value) && isCheap(op) && reading.every(takesIt)
          ? undefined
          : boundaries.shared;
      return fixed.has(value) === fixed.has(only.root) ? only.objection(value, anchors.get(value)) : boundaries.weight;
    };
    const boundary = stored.get(value) ?? objection();
    if (!boundary) {
      for (const group of reading) join(group, op);
      continue;
    }
    const group = new Group(value, boundary);
    groups.push(group);
    const first = group.start();
    if (first === value) join(group, op);
    else addReader(first, group);
  }
  return groups.reverse();
}
