/** A graph has no branch, loop or sequence. The importer resolves them, or cuts the model into stages. */
import { checkAxis, i64, refuse } from "@core/ir";
import { GraphValue } from "../../builder/value.ts";
import { agree, isBelow } from "../../sizes/decisions.ts";
import {
  asTensor,
  type Datum,
  decideOne,
  flag,
  generalOperator,
  ignored,
  integer,
  integers,
  joined,
  type NodeContext,
  needed,
  type OperatorTable,
  operator,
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

const scanning = {
  body: needed(subgraph()),
  num_scan_inputs: needed(integer()),
  scan_input_axes: integers([]),
  scan_input_directions: integers([]),
  scan_output_axes: integers([]),
  scan_output_directions: integers([]),
};

function scan(inputs: readonly GraphValue[], options: Read<typeof scanning>, node: NodeContext): GraphValue[] {
  if (node.opset < 9)
    refuse("before opset 9 it has a batch axis, which is not supported", "export the model with a later opset");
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
  Scan: operator(1, scanning, (inputs, options, node) => scan(inputs.map(asTensor), options, node)),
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
