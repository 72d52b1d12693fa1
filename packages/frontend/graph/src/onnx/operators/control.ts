/** Branches, loops and sequences are all resolved while importing, so a graph has none. */
import { bool, checkAxis, i64, refuse } from "@core/ir";
import { GraphValue } from "../../builder/value.ts";
import { isBelow } from "../../sizes/decisions.ts";
import {
  asTensor,
  type Datum,
  decideOne,
  flag,
  generalOperator,
  ignored,
  integer,
  type NodeContext,
  needed,
  type OperatorTable,
  subgraph,
} from "./operator.ts";
import { partsOf, split } from "./shapes.ts";

const mostIterations = 1024;

const asSequence = (datum: Datum): readonly GraphValue[] =>
  datum instanceof GraphValue ? refuse(`expected a sequence, not ${datum}`) : datum;

const decided = (node: NodeContext, datum: Datum): number => decideOne(node, asTensor(datum));

/** Negative ones count from the end. `spare` is 1 where the end itself is a position. */
function positionIn({ length }: readonly GraphValue[], position: number, spare = 0): number {
  if (position < -length || position >= length + spare) refuse(`a sequence of ${length} has no position ${position}`);
  return position < 0 ? position + length : position;
}

function joined(parts: readonly GraphValue[], axis: number, stacks: boolean): GraphValue {
  const [first, ...others] = parts.map((part) => (stacks ? part.expand(axis) : part));
  return first?.concat(axis, ...others) ?? refuse("there is nothing to join, so the result has no shape");
}

export const control: OperatorTable = {
  If: generalOperator(
    1,
    { then_branch: needed(subgraph()), else_branch: needed(subgraph()) },
    ([condition], branches, node) =>
      node.inline(decided(node, condition) ? branches.then_branch : branches.else_branch, []),
  ),
  Loop: generalOperator(0, { body: needed(subgraph()) }, ([limit, condition, ...initial], { body }, node) => {
    const count = limit ? decided(node, limit) : Infinity;
    let goesOn: Datum = condition ?? node.graph.full(bool, [], true);
    let carried = initial.map((datum) => datum ?? refuse("a value that it carries is missing"));
    const scans = body.outputs.slice(1 + carried.length).map((): GraphValue[] => []);
    const iterate = (turn: number): Datum[] => {
      const results = node.inline(body, [node.graph.full(i64, [], turn), goesOn, ...carried]);
      return results.length > carried.length ? results : refuse("its body gives fewer values than it carries");
    };
    for (let turn = 0; turn < count && (!condition || decided(node, goesOn)); turn++) {
      if (turn === mostIterations) refuse(`a loop is unrolled, and this one runs more than ${mostIterations} times`);
      const results = iterate(turn);
      [goesOn, ...carried] = results.splice(0, 1 + carried.length);
      for (const [at, scan] of scans.entries()) scan.push(asTensor(results[at]));
    }
    if (scans[0]?.length !== 0) return [...carried, ...scans.map((scan) => joined(scan, 0, true))];
    // With no iteration, the body is read only for the types and the shapes of what it would stack.
    const items = iterate(0)
      .slice(1 + carried.length)
      .map(asTensor);
    return [...carried, ...items.map(({ dtype, sizes }) => node.graph.full(dtype, [0, ...sizes], 0))];
  }),
  SequenceEmpty: generalOperator(0, { dtype: ignored }, () => [[]]),
  SequenceConstruct: generalOperator(1, {}, (items) => [items.map(asTensor)]),
  SequenceLength: generalOperator(1, {}, ([items], _, { graph }) => [graph.full(i64, [], asSequence(items).length)]),
  SequenceAt: generalOperator(2, {}, ([given, position], _, node) => {
    const items = asSequence(given);
    return [items[positionIn(items, decided(node, position))]];
  }),
  SequenceInsert: generalOperator(2, {}, ([given, item, position], _, node) => {
    const items = asSequence(given);
    return [
      items.toSpliced(position ? positionIn(items, decided(node, position), 1) : items.length, 0, asTensor(item)),
    ];
  }),
  SequenceErase: generalOperator(1, {}, ([given, position], _, node) => {
    const items = asSequence(given);
    return [items.toSpliced(positionIn(items, position ? decided(node, position) : -1), 1)];
  }),
  SplitToSequence: generalOperator(
    1,
    { axis: integer(0), keepdims: flag(true) },
    ([given, lengths], { axis, keepdims }, node) => {
      const x = asTensor(given);
      const extent = x.sizes[checkAxis(axis, x.rank)];
      if (!lengths) return [split(x, axis, partsOf(extent, 1)).map((part) => (keepdims ? part : part.squeeze(axis)))];
      const stated = node.sizesOf(asTensor(lengths));
      if (asTensor(lengths).rank > 0) return [split(x, axis, stated)];
      return [split(x, axis, isBelow(0, stated[0]) ? partsOf(extent, stated[0]) : stated)];
    },
  ),
  ConcatFromSequence: generalOperator(
    1,
    { axis: needed(integer()), new_axis: flag(false) },
    ([items], { axis, new_axis }) => [joined(asSequence(items), axis, new_axis)],
  ),
};
