import { formatDiagnostic } from "../diagnostic.ts";
import type { Operation, Value } from "./operation.ts";
import { sameType, typeText } from "./type.ts";

/** IR that breaks a rule. After a pass it is a fault of that pass; after parsing it is a fault of the text. */
export class InvalidIr extends Error {
  override readonly name = "InvalidIr";
  readonly op: Operation;
  readonly reason: string;

  constructor(op: Operation, problem: string) {
    const reason = `${op.name}: ${problem}`;
    super(formatDiagnostic(reason, { location: op.location }));
    this.op = op;
    this.reason = reason;
  }
}

/** Checks `root` and all inside it, and throws `InvalidIr` at the first fault. */
export function verify(root: Operation): void {
  const visible = new Set<Value>();
  const visit = (op: Operation): void => {
    const problem = checkUses(op, visible) ?? checkDeclaration(op);
    if (problem) throw new InvalidIr(op, problem);
    for (const region of op.regions) {
      const operations = region.operations;
      for (const argument of region.arguments) visible.add(argument);
      for (const inner of operations) visit(inner);
      for (const value of [...region.arguments, ...operations.flatMap((inner) => inner.results)]) visible.delete(value);
    }
    for (const result of op.results) visible.add(result);
  };
  visit(root);
}

function checkUses(op: Operation, visible: ReadonlySet<Value>): string | undefined {
  const hidden = op.operands.findIndex((operand) => !visible.has(operand));
  if (hidden >= 0) return `operand ${hidden} is not defined before this op, in its region or one around it`;
  if (op.operands.some((operand) => !operand.users.has(op))) return "it is missing from an operand's use list";
  if (op.definition.terminator && op.next) return "it must end its region";
  return undefined;
}

function checkDeclaration(op: Operation): string | false | undefined {
  const { operandArities, attributeGuards } = op.definition;
  for (const [segment, [name, arity]] of operandArities.entries()) {
    if (arity === "one" && op.segments[segment] !== 1) return `operand "${name}" is missing`;
  }
  for (const name in op.attributes) {
    if (!Object.hasOwn(attributeGuards, name)) return `it has no attribute "${name}"`;
  }
  for (const name in attributeGuards) {
    if (!attributeGuards[name].accepts(op.attributes[name]))
      return `attribute "${name}" is missing or has the wrong form`;
  }
  try {
    return op.definition.verify?.(op) || checkResults(op);
  } catch (error) {
    // Rules read types through accessors such as `elementOf`, which throw on the wrong kind of type.
    if (error instanceof TypeError) return error.message;
    throw error;
  }
}

function checkResults(op: Operation): string | undefined {
  const expected = op.definition.inferResults(op);
  if (!expected) return undefined;
  const matches =
    expected.length === op.results.length && expected.every((type, at) => sameType(type, op.results[at].type));
  return matches ? undefined : `its results should be (${expected.map(typeText).join(", ")})`;
}
