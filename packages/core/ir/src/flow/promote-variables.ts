import { effectsOf } from "../structure/definition.ts";
import type { Operation, Region, Value } from "../structure/operation.ts";
import { addCarried, appendYield } from "./build.ts";
import { For, If, Read, Variable, Write } from "./ops.ts";

/** What each variable in scope holds. */
type Contents = Map<Value, Value>;

/** Replaces variables by SSA values: a loop carries each variable that it writes, and a branch yields it. */
export function promoteVariables(root: Operation): void {
  const variables = root.findAll(Variable);
  if (variables.length === 0) return;
  for (const region of root.regions) promote(region, new Map());
  for (const variable of variables) variable.erase();
}

function promote(region: Region, contents: Contents): Contents {
  const held = (variable: Value, where = contents): Value => where.get(variable) as Value;
  for (const op of region.operations) {
    if (op.is(Variable)) {
      contents.set(op.result, op.initial);
    } else if (op.is(Read)) {
      op.replaceWith(held(op.variable));
    } else if (op.is(Write)) {
      op.value.name ??= op.variable.name;
      contents.set(op.variable, op.value);
      op.erase();
    } else if (op.regions.length > 0) {
      const writes = effectsOf(op).filter((effect) => effect.kind === "write");
      const changed = [...contents.keys()].filter((variable) => writes.some(({ buffer }) => buffer === variable));
      if (op.is(For)) {
        const inside = new Map(contents);
        const first = op.results.length;
        for (const variable of changed) {
          const enter = (argument: Value): Value => held(variable, inside.set(variable, argument.named(variable.name)));
          contents.set(variable, addCarried(op, held(variable), enter).named(variable.name));
        }
        promote(op.body, inside);
        for (const [at, variable] of changed.entries())
          op.body.terminator.setOperand(first + at, held(variable, inside));
      } else {
        if (changed.length > 0 && !op.is(If)) throw new Error(`a variable cannot be carried through ${op.name}`);
        const outcomes = op.regions.map((inner) => promote(inner, new Map(contents)));
        for (const variable of changed) {
          for (const [at, inner] of op.regions.entries()) appendYield(inner, held(variable, outcomes[at]));
          contents.set(variable, op.addResult(held(variable).type).named(variable.name));
        }
      }
    }
  }
  return contents;
}
