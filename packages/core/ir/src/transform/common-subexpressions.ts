import { fieldsText } from "../structure/attribute.ts";
import { isPure } from "../structure/definition.ts";
import type { Operation } from "../structure/operation.ts";
import { typeText } from "../structure/type.ts";

function keyOf(op: Operation): string {
  let key = `${op.name} ${op.segments}`;
  for (const operand of op.operands) key += ` ${operand.id}`;
  for (const result of op.results) key += ` ${typeText(result.type)}`;
  return `${key} ${fieldsText(op.attributes)}`;
}

/** Replaces each pure op by an equal one that is visible from it. */
export function eliminateCommonSubexpressions(root: Operation, visible = new Map<string, Operation>()): void {
  for (const region of root.regions) {
    const added: string[] = [];
    for (const op of region.operations) {
      if (!isPure(op)) {
        if (op.regions.length > 0) eliminateCommonSubexpressions(op, op.definition.boundary ? new Map() : visible);
        continue;
      }
      const key = keyOf(op);
      const earlier = visible.get(key);
      if (earlier) {
        op.replaceWith(...earlier.results);
      } else {
        visible.set(key, op);
        added.push(key);
      }
    }
    for (const key of added) visible.delete(key);
  }
}
