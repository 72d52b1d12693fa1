/** A `Loop` or a `Scan`: written out where a model must be one graph, and else a stage of its own, which the host repeats. */
import { bool, f32, i64, Refusal, refuse } from "@core/ir";
import { GraphValue } from "../builder/value.ts";
import type { InputInfo, Loop } from "../plan/source.ts";
import { Cut, inputLike, type Passed } from "./cut.ts";
import { knownDtype } from "./format/tensor.ts";
import { asTensor, type Datum, decideOne, joined, type NodeContext, type Repetition } from "./operators/operator.ts";

const mostUnrolled = 1024;

/** One iteration, imported in place. It gives whether to go on, the carried values, and those to stack. */
function iterate(
  { body, counts, scanned }: Repetition,
  node: NodeContext,
  turn: number,
  goesOn: Datum,
  carried: readonly Datum[],
): Datum[] {
  const elements = scanned.map((whole) =>
    whole.sizes[0] === 0
      ? node.graph.full(whole.dtype, whole.sizes.slice(1), 0)
      : whole.slice(0, turn, turn + 1).squeeze(0),
  );
  const results = counts
    ? node.inline(body, [node.graph.full(i64, [], turn), goesOn, ...carried])
    : [goesOn, ...node.inline(body, [...carried, ...elements])];
  return results.length > carried.length ? results : refuse("its body gives fewer values than it carries");
}

const startOf = ({ condition }: Repetition, node: NodeContext): GraphValue =>
  condition ?? node.graph.full(bool, [], true);

/** What each stack is after no iteration. The body is read only for the types and the shapes of what it would add. */
const emptyStacks = (loop: Repetition, node: NodeContext): GraphValue[] =>
  iterate(loop, node, 0, startOf(loop, node), loop.carried)
    .slice(1 + loop.carried.length)
    .map(asTensor)
    .map(({ dtype, sizes }) => node.graph.full(dtype, [0, ...sizes], 0));

const stackCount = ({ body, counts, carried }: Repetition): number =>
  body.outputs.length - carried.length - Number(counts);

export function unrolled(loop: Repetition, node: NodeContext): Datum[] {
  const count = loop.limit ? decideOne(node, loop.limit) : Infinity;
  let [goesOn, ...carried]: Datum[] = [startOf(loop, node), ...loop.carried];
  const stacks = Array.from({ length: stackCount(loop) }, (): GraphValue[] => []);
  for (let turn = 0; turn < count && (!loop.condition || decideOne(node, asTensor(goesOn))); turn++) {
    if (turn === mostUnrolled) refuse(`this loop is written out, and runs more than ${mostUnrolled} times`);
    const results = iterate(loop, node, turn, goesOn, carried);
    [goesOn, ...carried] = results.splice(0, 1 + carried.length);
    for (const [at, stack] of stacks.entries()) stack.push(asTensor(results[at]));
  }
  return [
    ...carried,
    ...(stacks[0]?.length === 0 ? emptyStacks(loop, node) : stacks.map((stack) => joined(stack, 0, true))),
  ];
}

/** A body that cannot be read for its first iteration may never have one. Its stacks then have the types that it declares. */
function stacksToExpect(loop: Repetition, node: NodeContext): GraphValue[] {
  try {
    return emptyStacks(loop, node);
  } catch (error) {
    if (!(error instanceof Cut || error instanceof Refusal)) throw error;
    return loop.body.outputInfo
      .slice(loop.body.outputs.length - stackCount(loop))
      .map(({ elementType, shape = [] }) =>
        node.graph.full(
          knownDtype(elementType) ?? f32,
          [0, ...shape.map((extent) => (typeof extent === "number" ? extent : 0))],
          0,
        ),
      );
  }
}

/** The body of a loop as a stage: its inputs, and what each name that it starts with stands for. */
export interface BodyEntry {
  readonly inputs: readonly InputInfo[];
  readonly names: ReadonlyMap<string, Passed>;
}

/** Ends a stage before a loop. `captured` is what the body reads around it. It gives the names of the node's results too. */
export function staged(
  loop: Repetition,
  node: NodeContext,
  cut: Cut,
  captured: ReadonlyMap<string, Datum>,
): Omit<Loop<BodyEntry>, "subject"> {
  const { body, counts, limit, condition, scanned } = loop;
  const carried = loop.carried.map(asTensor);
  if (body.inputs.length !== (counts ? 2 : 0) + carried.length + scanned.length)
    refuse(`its subgraph should take ${(counts ? 2 : 0) + carried.length + scanned.length} inputs`);
  if (stackCount(loop) < 0) refuse("its body gives fewer values than it carries");
  for (const scalar of [limit, condition]) scalar?.reshape([]);
  const inputs = new Map<string, InputInfo>();
  const names = new Map([...captured].map(([name, datum]): [string, Passed] => [name, cut.passAll(datum, inputs)]));
  let taken = 0;
  const take = ({ dtype, shape }: Omit<InputInfo, "name">): string => {
    const name = cut.freshName();
    inputs.set(name, { name, dtype, shape });
    names.set(body.inputs[taken++].name, name);
    return name;
  };
  const [turn, goesOn] = counts ? [i64, bool].map((dtype) => take({ dtype, shape: [] })) : [];
  const outputs = body.outputs.slice(Number(counts));
  return {
    limit: limit && cut.tensorOf(limit),
    turn,
    goesOn,
    condition: condition && { initial: cut.tensorOf(condition), output: body.outputs[0] },
    carried: carried.map((value, at) => {
      const like = inputLike("", value);
      return {
        initial: cut.tensorOf(value),
        input: take(like),
        output: outputs[at],
        result: cut.expect(like.dtype, like.shape),
      };
    }),
    scanned: scanned.map((whole) => ({
      whole: cut.tensorOf(whole),
      input: take({ dtype: whole.dtype, shape: inputLike("", whole).shape?.slice(1) }),
    })),
    stacked: stacksToExpect(loop, node).map((empty, at) => ({
      empty: cut.tensorOf(empty),
      output: outputs[carried.length + at],
      result: cut.expect(empty.dtype, inputLike("", empty).shape?.with(0, "iterations")),
    })),
    body: { inputs: [...inputs.values()], names },
  };
}

/** A sequence that is not packed exists only while a model is imported, and so cannot be carried from one run of a stage to the next. */
export const carriesSequence = ({ carried }: Repetition): boolean =>
  carried.some((datum) => !(datum instanceof GraphValue));
