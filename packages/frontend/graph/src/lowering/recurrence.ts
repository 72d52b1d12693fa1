/**
 * The block program of a recurrence. A block takes one row through all its steps, so no step needs a launch. The state lies at the
 * end of the row's result. A step works in phases, which hand on their values through the row's part of a workspace:
 *
 *   each reduction ─▶ the next state ─▶ what is emitted ─▶ whether to go on ─▶ the next state becomes the state
 */
import { arithmetic, bool, buildFor, constant, constantOf, i64, type Value, widened } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import { rowLength } from "../analysis/reads.ts";
import { type RecurOp, Reduce, type ReduceOp } from "../dialect/ops.ts";
import { Position } from "../dialect/position.ts";
import { ArrayType, arrayType, sizeOfArray } from "../dialect/types.ts";
import { ceilingOf } from "../sizes/decisions.ts";
import { isNumber, minus, type Size, sumOf } from "../sizes/size.ts";
import { TileElements } from "./elements.ts";
import { cachedElements, counting, launch, powerOfTwoFrom, type Site } from "./schedules.ts";

type Supplier = (elements: TileElements, position: Position) => Value;

/** Those of its step that lie in the workspace, in order. */
const heldBy = ({ step: { graph } }: RecurOp): Value[] => [
  ...graph.findAll(Reduce).map(({ result }) => result),
  graph.body.terminator.operands[0],
];

export function workspaceOf(op: RecurOp): ArrayType {
  const { element, shape } = arrayType(op.initial);
  return new ArrayType(element, [shape[0], sumOf(heldBy(op).map(sizeOfArray))]);
}

/** One block does all of a step, so on a card it has as many threads as can keep their loads in flight. */
const [warps, elementsOfThread] = [16, 16];

class Phases {
  readonly #site: Site;
  readonly #tileElements: number;

  constructor(site: Site) {
    const { processor, waveSize } = site.target;
    this.#site = site;
    this.#tileElements = processor ? cachedElements(processor) : warps * waveSize * elementsOfThread;
  }

  /** Stores so many elements, from `start` on. */
  fill(around: TileElements, tensor: Value, start: Position, size: Size, compute: Supplier): void {
    if (size === 0) return;
    this.#overChunks(around, "i", size, this.#chunkFor(size, this.#tileElements / 4), 1, [], (elements, position) => {
      elements.store(tensor, start.plus(position), compute(elements, position), elements.below({ i: size }));
      return [];
    });
  }

  reduce(around: TileElements, tensor: Value, start: Position, op: ReduceOp): void {
    const [{ element, size: totals }, length] = [arrayType(op.result), rowLength(op)];
    const [wide, width] = [widened(element), this.#chunkFor(length, this.#tileElements)];
    const height = this.#chunkFor(totals, this.#tileElements / powerOfTwoFrom(width));
    this.#overChunks(around, "total", totals, height, 0, [], (outer, total) => {
      const identity = constant(
        outer.builder,
        block.identityOf(op.kind, wide),
        new block.TileType(wide, [height, width]),
      );
      const [source] = this.#overChunks(outer, "term", length, width, 1, [identity], (elements, column, [sofar]) => {
        const math = arithmetic(elements.builder);
        const given = math.cast(elements.at(op.source, total.times(length).plus(column)), wide);
        const [inside, term] = elements.together([elements.below({ term: length }), given, sofar]);
        return [width === length ? term : math.select(inside, math[op.kind](sofar, term), sofar)];
      });
      const reduced = outer.builder.value(block.Reduce, { source, kind: op.kind, axis: 1 });
      outer.store(
        tensor,
        start.plus(total),
        arithmetic(outer.builder).cast(reduced, element),
        outer.below({ total: totals }),
      );
      return [];
    });
  }

  #chunkFor(size: Size, most: number): number {
    const isExact = isNumber(size) && this.#site.target.processor;
    return Math.min(isExact ? size : powerOfTwoFrom(ceilingOf(size, most)), most);
  }

  /** What it loads is not remembered, since a later phase may have overwritten it. */
  #overChunks(
    around: TileElements,
    name: string,
    size: Size,
    chunk: number,
    axis: 0 | 1,
    initial: readonly Value[],
    visit: (elements: TileElements, position: Position, carried: readonly Value[]) => readonly Value[],
  ): readonly Value[] {
    const upper = this.#site.sizes.stepsOver(size, chunk);
    const once = (elements: TileElements, turn: Value | number, carried: readonly Value[]): readonly Value[] =>
      visit(elements, elements.variable(name, size, counting(elements.builder, turn, chunk, axis)), carried);
    return upper === 1
      ? once(around.within(around.builder), 0, initial)
      : buildFor(around.builder, { upper, initial }, (inner, turn, carried) =>
          once(around.within(inner), turn, carried),
        ).results;
  }
}

export function recurrence(site: Site, op: RecurOp): void {
  const [{ body }, [output], workspace] = [op.step.graph, site.outputs, site.scratch as Value];
  const [[rowNumber, stepNumber, state, ...arrays], [next, emitted, goesOn]] = [
    body.arguments,
    body.terminator.operands,
  ];
  const [[rows, width], { element, shape }] = [arrayType(op.initial).shape, arrayType(op.result)];
  const supplied = new Map<Value, Supplier>(
    arrays.map((array, at) => [array, (elements, position) => elements.at(op.arrays[at], position)]),
  );
  const [{ builder }, number] = launch(site, site.sizes.operand(rows), warps);
  const [top, phases] = [new TileElements(builder, { ...site, supplied }), new Phases(site)];
  const supplyCounter = (value: Value, counter: Position): unknown =>
    supplied.set(value, (elements) => arithmetic(elements.builder).cast(elements.numberOf(counter), i64));
  const supplyStored = (value: Value, tensor: Value, start: Position): unknown =>
    supplied.set(value, (elements, position) => elements.load(tensor, start.plus(position)));

  const row = top.variable("row", rows, number);
  const [first, history] = [row.times(shape[1]), minus(shape[1], width)];
  supplyCounter(rowNumber, row);
  supplyStored(state, output, first.plus(history));
  phases.fill(top, output, first.plus(history), width, (elements, at) =>
    elements.at(op.initial, row.times(width).plus(at)),
  );
  const mayStop = constantOf(goesOn) !== 1;
  if (mayStop)
    phases.fill(top, output, first, history, (elements) =>
      constant(elements.builder, 0, new block.TileType(element, [1, 1])),
    );

  const bounds = {
    upper: site.sizes.operand(op.steps),
    guarded: mayStop,
    initial: mayStop ? [constant(builder, 1, bool)] : [],
  };
  buildFor(builder, bounds, (inner, turn) => {
    const elements = top.within(inner);
    const step = elements.variable("step", op.steps, turn);
    supplyCounter(stepNumber, step);
    let start = row.times(workspaceOf(op).shape[1]);
    const hold = (value: Value, store: () => void): void => {
      store();
      if (value !== state) supplyStored(value, workspace, start);
      start = start.plus(sizeOfArray(value));
    };
    for (const reduction of op.step.graph.findAll(Reduce))
      hold(reduction.result, () => phases.reduce(elements, workspace, start, reduction));
    const copyOf =
      (value: Value): Supplier =>
      (own, position) =>
        own.at(value, position);
    hold(next, () => phases.fill(elements, workspace, start, width, copyOf(next)));
    phases.fill(elements, output, first.plus(step.times(sizeOfArray(emitted))), sizeOfArray(emitted), copyOf(emitted));
    const verdict = mayStop
      ? [inner.value(block.Item, { source: elements.within(inner).at(goesOn, Position.constant(0)) })]
      : [];
    phases.fill(elements, output, first.plus(history), width, copyOf(next));
    return verdict;
  });
}
