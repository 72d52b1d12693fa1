/** A product takes a sparse left factor as it is stored, where a tensor core can. Every other use gets it with its zeros. */
import { effectsOf, eliminateDeadCode, isPure, type Operation, type Value } from "@core/ir";
import { buffersWrittenBy } from "../../analysis/dependence.ts";
import { isGlobal, Load, windowOf } from "../../ir/block/memory.ts";
import { Sparse } from "../../ir/block/sparse.ts";
import { Dot, type DotOp } from "../../ir/block/tiles.ts";
import { matrixType } from "../../ir/block/types.ts";
import { note } from "../../ir/kernels.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";
import { obstacle } from "./choose-instructions.ts";
import { needsPadding } from "./pad-extents.ts";

/** The window from which `tile` was loaded, if that is of a shared buffer that still holds it at the product. */
export function inPlace(tile: Value, dot: DotOp): Value {
  const load = tile.definedBy(Load);
  if (!load || isGlobal(load.window) || load.fill || load.region !== dot.region) return tile;
  const leavesIt = (op: Operation): boolean =>
    isPure(op) ||
    (effectsOf(op).every(({ kind }) => kind !== "order") && !buffersWrittenBy(op).has(windowOf(load.window).base));
  for (let op = load.next; op && op !== dot; op = op.next) if (!leavesIt(op)) return tile;
  return load.window;
}

function whyDense(dot: DotOp, { name, mmaInstructions }: Target): string | undefined {
  const { element, shape } = matrixType(dot.a);
  const mmas = mmaInstructions.filter((mma) => mma.positions && mma.elements.includes(element));
  if (mmas.length === 0) return `${name} has no sparse products of ${element.name}`;
  if (needsPadding([...shape, ...matrixType(dot.b).shape])) return "its extents need padding";
  const obstacles = mmas.map((mma) => obstacle(mma, dot));
  return obstacles.includes(undefined) ? undefined : obstacles.at(-1);
}

export const chooseSparse: ProgramPass = {
  name: "choose-sparse",
  run(program, { target }) {
    const all = program.findAll(Sparse);
    for (const sparse of all) {
      const { values, positions, result } = sparse;
      for (const user of [...result.users]) {
        const reason =
          user.is(Dot) && user.a === result ? whyDense(user, target) : "only a product's left factor can stay sparse";
        if (reason) note(sparse, `this sparse matrix is expanded, since ${reason}`);
        else if (user.is(Dot))
          user.setOperands([inPlace(values, user), user.b, user.accumulator, positions], [1, 1, 1, 1, 0, 0]);
      }
      sparse.replaceWith(sparse.meaning);
    }
    if (all.length > 0) eliminateDeadCode(program);
  },
};
