/** How large a program may be. Past these, compiling would take minutes or gigabytes, and so is not begun. */
import { elementOf, isInteger, type Operation, Refusal, type Value } from "@core/ir";
import { elementCount, formatShape, rankLimit } from "@core/runtime";

export const tileLimit: number = 2 ** 20;
const mostOps = 100_000;
const deepestNesting = 64;
/** Analyses of integers recurse along what each is computed from. */
const longestChain = 1000;

/** Is shown each op of a program in turn, and refuses the first that takes it past a limit. */
export function limitKeeper(): (op: Operation) => void {
  let ops = 0;
  const chains = new WeakMap<Value, number>();
  return (op) => {
    const refuse = (reason: string, ...notes: string[]): never => {
      throw new Refusal(reason, { location: op.location, notes });
    };
    if (++ops > mostOps)
      refuse(
        `this kernel has more than ${mostOps} operations`,
        "a JavaScript loop is unrolled; T.serial and T.while loop at run time",
      );
    let depth = 0;
    for (let outer = op.regions.length > 0 ? op.parent : undefined; outer; outer = outer.parent) depth++;
    if (depth > deepestNesting) refuse(`loops and branches nest more than ${deepestNesting} deep here`);
    const chain = op.operands.reduce((longest, operand) => Math.max(longest, chains.get(operand) ?? 0), 0) + 1;
    for (const result of op.results) {
      const { type } = result;
      if (op.definition.elementwise && isInteger(elementOf(type))) chains.set(result, chain);
      if (chain > longestChain)
        refuse(`this follows from more than ${longestChain} integer operations in a row`, "compute them in T.serial");
      const { shape = [] } = type as { readonly shape?: readonly number[] };
      if (shape.length > rankLimit) refuse(`a tile has at most ${rankLimit} axes, and this has ${shape.length}`);
      if (elementCount(shape) > tileLimit)
        refuse(
          `a tile has at most ${tileLimit} elements, and this one is ${formatShape(shape)}`,
          "loop over smaller tiles, or give each to a block of its own",
        );
    }
  };
}
