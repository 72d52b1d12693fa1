/** A graph has no branch, loop or sequence. The importer resolves them, or cuts the model into stages. */
import { checkAxis, constantOf, f32, i64, refuse } from "@core/ir";
import { GraphValue } from "../../builder/value.ts";
import { agree, isBelow } from "../../sizes/decisions.ts";
import { times } from "../../sizes/size.ts";
import {
  asTensor,
  type Datum,
  decideOne,
  elementType,
  flag,
  generalOperator,
  integer,
  integers,
  joined,
  type NodeContext,
  needed,
  type OperatorTable,
  operator,
  type Packing,
  type Read,
  subgraph,
} from "./operator.ts";
import { partsOf, split } from "./shapes.ts";

const asSequence = (datum: Datum): readonly GraphValue[] =>
  datum instanceof GraphValue ? refuse(`expected a sequence, not ${datum}`) : datum;

const decided = (node: NodeContext, datum: Datum): number => decideOne(node, asTensor(datum));

/** Negative ones count from the end. `spare` is 1 where the end itself is a position. */
function positionIn({ length }: readonly GraphValue[], position: number, spare = 0): number {
  if (position < -length || position >= length + spare) refuse(`a sequence of ${length} has no position ${position}`);
  return position < 0 ? position + length : position;
}

/** What a sequence is, if it is packed and has an item. One that has none is a list again. */
function packedIn(datum: Datum, { packing }: NodeContext): (Packing & { whole: GraphValue }) | readonly GraphValue[] {
  if (!(packing && datum instanceof GraphValue)) return asSequence(datum);
  return datum.rank === 0 ? [] : { ...packing, whole: datum };
}

/** The parts of an axis as a stack, if they are known to have one length. */
function stackOfParts(x: GraphValue, axis: number, lengths: GraphValue): GraphValue | undefined {
  const length = Number(constantOf(lengths.toValue()));
  if (lengths.rank !== 1 || !(length > 0) || !agree(times(lengths.count, length), x.sizes[axis])) return undefined;
  return x.reshape(x.sizes.toSpliced(axis, 1, lengths.count, length)).moveAxis(axis, 0);
}

const scanning = {
  body: needed(subgraph()),
  num_scan_inputs: needed(integer()),
  scan_input_axes: integers([]),
  scan_input_directions: integers([]),
  scan_output_axes: integers([]),
  scan_output_directions: integers([]),
};

function scan(
  given: readonly (GraphValue | undefined)[],
  options: Read<typeof scanning>,
  node: NodeContext,
): GraphValue[] {
  if (node.opset < 9)
    refuse("before opset 9 it has a batch axis, which is not supported", "export the model with a later opset");
  const inputs = given.map(asTensor);
  const count = inputs.length - options.num_scan_inputs;
  if (count < 0 || count === inputs.length)
    refuse(`it cannot scan ${options.num_scan_inputs} of its ${inputs.length} inputs`);
  const turned = (x: GraphValue, direction: number | undefined): GraphValue => (direction ? x.flip(0) : x);
  const scanned = inputs
    .slice(count)
    .map((x, at) => turned(x.moveAxis(options.scan_input_axes[at] ?? 0, 0), options.scan_input_directions[at]));
  const [length] = scanned[0].sizes;
  if (!scanned.every(({ sizes }) => agree(sizes[0], length)))
    refuse(`it scans ${scanned.join(" and ")}, whose lengths differ`);
  const limit = node.graph.full(i64, [], length);
  const results = node
    .repeat({ body: options.body, counts: false, limit, carried: inputs.slice(0, count), scanned })
    .map(asTensor);
  const stacks = results
    .slice(count)
    .map((x, at) => turned(x, options.scan_output_directions[at]).moveAxis(0, options.scan_output_axes[at] ?? 0));
  return [...results.slice(0, count), ...stacks];
}

export const control: OperatorTable = {
  If: generalOperator(
    1,
    { then_branch: needed(subgraph()), else_branch: needed(subgraph()) },
    ([condition], branches, node) =>
      node.inline(decided(node, condition) ? branches.then_branch : branches.else_branch, []),
  ),
  Loop: generalOperator(0, { body: needed(subgraph()) }, ([limit, condition, ...initial], { body }, node) =>
    node.repeat({
      body,
      counts: true,
      limit: limit && asTensor(limit),
      condition: condition && asTensor(condition),
      carried: initial.map((datum) => datum ?? refuse("a value that it carries is missing")),
      scanned: [],
    }),
  ),
  Scan: operator(0, scanning, scan),
  SequenceEmpty: generalOperator(0, { dtype: elementType }, (_, { dtype = f32 }, { graph, packing }) => [
    packing ? graph.full(dtype, [], 0) : [],
  ]),
  SequenceConstruct: generalOperator(1, {}, (given, _, { packing }) => {
    const items = given.map(asTensor);
    return [packing ? joined(items, packing.axis, packing.stacks) : items];
  }),
  SequenceLength: generalOperator(1, {}, ([given], _, node) => {
    const items = packedIn(given, node);
    const length = "whole" in items ? items.whole.sizes[checkAxis(items.axis, items.whole.rank)] : items.length;
    return [node.graph.full(i64, [], length)];
  }),
  SequenceAt: generalOperator(2, {}, ([given, position], _, node) => {
    const items = packedIn(given, node);
    if ("whole" in items)
      return [items.whole.gather(checkAxis(items.axis, items.whole.rank), asTensor(position).reshape([]))];
    return [items[positionIn(items, decided(node, position))]];
  }),
  SequenceInsert: generalOperator(2, {}, ([given, item, position], _, node) => {
    if (node.packing) {
      const [whole, { axis, stacks }] = [asTensor(given), node.packing];
      const last = joined([asTensor(item)], axis, stacks);
      return [whole.rank === 0 ? last : whole.concat(axis, last)];
    }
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
    ([given, lengths], { keepdims, ...options }, node) => {
      const x = asTensor(given);
      const axis = checkAxis(options.axis, x.rank);
      const extent = x.sizes[axis];
      if (!lengths && node.packing) return [(keepdims ? x.expand(axis + 1) : x).moveAxis(axis, 0)];
      if (!lengths) return [split(x, axis, partsOf(extent, 1)).map((part) => (keepdims ? part : part.squeeze(axis)))];
      const stack = node.packing && stackOfParts(x, axis, asTensor(lengths));
      if (stack) return [stack];
      const stated = node.sizesOf(asTensor(lengths));
      if (asTensor(lengths).rank > 0) return [split(x, axis, stated)];
      return [split(x, axis, isBelow(0, stated[0]) ? partsOf(extent, stated[0]) : stated)];
    },
  ),
  ConcatFromSequence: generalOperator(
    1,
    { axis: needed(integer()), new_axis: flag(false) },
    ([given], { axis, new_axis }, node) => {
      const items = packedIn(given, node);
      return ["whole" in items ? items.whole : joined(items, axis, new_axis)];
    },
  ),
};
