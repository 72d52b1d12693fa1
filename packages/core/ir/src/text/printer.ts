/**
 * The text form, which is the same for every op:
 *
 *   %sum = flow.for %zero, %count, %one, [%start] {unroll = 2} : f32 do (%k: index, %partial: f32) {
 *     %0 = arith.add %partial, %x : f32
 *     flow.yield [%0]
 *   }
 *
 * Operands stand in the declaration's order: `[…]` is a list, and `_` an optional one left out. Annotations follow the
 * attributes as `@{…}`.
 */
import { fieldsText } from "../structure/attribute.ts";
import { operandsOf } from "../structure/definition.ts";
import type { Operation, Value } from "../structure/operation.ts";
import { typeText } from "../structure/type.ts";

export interface PrintOptions {
  /** Ends each op's line with `at "file":line:column`. */
  readonly locations?: boolean;
}

/** Gives each value a distinct name: its own where it has one, and else `prefix` and a number. */
export class Namer {
  readonly #names = new Map<Value, string>();
  readonly #taken: Set<string>;
  readonly #suffixes = new Map<string, number>();
  readonly #prefix: string;

  constructor(prefix = "", reserved: Iterable<string> = []) {
    this.#prefix = prefix;
    this.#taken = new Set(reserved);
  }

  of(value: Value): string {
    const name = this.#names.get(value) ?? this.fresh(value.name);
    this.#names.set(value, name);
    return name;
  }

  fresh(wanted?: string): string {
    const stem = wanted === undefined ? this.#prefix : `${wanted}_`;
    let name = wanted;
    while (name === undefined || this.#taken.has(name)) {
      const suffix = this.#suffixes.get(stem) ?? (wanted === undefined ? 0 : 1);
      this.#suffixes.set(stem, suffix + 1);
      name = stem + suffix;
    }
    this.#taken.add(name);
    return name;
  }
}

export function print(root: Operation, options: PrintOptions = {}): string {
  const names = new Namer();
  const reference = (value: Value): string => `%${names.of(value)}`;

  function operands(op: Operation): string {
    const groups = op.definition.operandArities.map(([, arity], segment) => {
      const group = operandsOf(op, segment, arity);
      if (group === undefined) return "_";
      return Array.isArray(group) ? `[${group.map(reference).join(", ")}]` : reference(group as Value);
    });
    while (groups.at(-1) === "_" || groups.at(-1) === "[]") groups.pop();
    return groups.join(", ");
  }

  function operation(op: Operation, indent: string): string {
    const attributes = fieldsText(op.attributes);
    const annotations = fieldsText(op.annotations);
    const { location } = op;
    const parts = [
      op.results.length > 0 && `${op.results.map(reference).join(", ")} =`,
      op.name,
      operands(op),
      attributes && `{${attributes}}`,
      annotations && `@{${annotations}}`,
      op.results.length > 0 && `: ${op.results.map((result) => typeText(result.type)).join(", ")}`,
      options.locations && location && `at ${JSON.stringify(location.file)}:${location.line}:${location.column}`,
      ...op.regions.map((region) => {
        const parameters = region.arguments.map((value) => `${reference(value)}: ${typeText(value.type)}`).join(", ");
        const body = region.operations.map((inner) => operation(inner, `${indent}  `)).join("");
        return `do ${parameters && `(${parameters}) `}{\n${body}${indent}}`;
      }),
    ];
    return `${indent}${parts.filter(Boolean).join(" ")}\n`;
  }

  return operation(root, "");
}
