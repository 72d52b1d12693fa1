import { Builder } from "../structure/builder.ts";
import type { AnyOpDefinition, OpDefinition } from "../structure/definition.ts";
import type { Operation, Value } from "../structure/operation.ts";

/** A builder that stands before the matched op. Changes go through it, so that what they touch is matched again. */
export class Rewriter extends Builder {
  readonly #revisit: (op: Operation) => void;

  constructor(op: Operation, revisit: (op: Operation) => void) {
    super(op.region, op, op.location);
    this.#revisit = revisit;
  }

  override insert<Op extends Operation>(op: Op): Op {
    this.#revisit(op);
    return super.insert(op);
  }

  replaceUses(value: Value, replacement: Value): void {
    for (const user of value.users) this.#revisit(user);
    value.replaceUsesWith(replacement);
  }

  replace(op: Operation, ...values: readonly Value[]): void {
    for (const result of op.results) for (const user of result.users) this.#revisit(user);
    op.replaceWith(...values);
  }

  /** Says that `op` was changed in place. */
  changed(op: Operation): void {
    this.#revisit(op);
  }
}

export interface Pattern {
  readonly roots: readonly AnyOpDefinition[];
  apply(op: Operation, rewrite: Rewriter): void;
}

/** A rule that looks at ops of one kind, or of several alike. It returns without a change where it does not apply. */
export function pattern<Op extends Operation>(
  roots: OpDefinition<never, Op> | readonly OpDefinition<never, Op>[],
  apply: (op: Op, rewrite: Rewriter) => void,
): Pattern {
  return { roots: [roots].flat(), apply };
}

/** No set of rules that makes progress revisits each op this often. */
const mostVisitsPerOp = 1000;

/** Applies the patterns to every op inside `root`, or to `first` and what that leads to, until none applies. */
export function applyPatterns(root: Operation, patterns: readonly Pattern[], first = root.nested): void {
  const byRoot = new Map<AnyOpDefinition, Pattern[]>();
  for (const rule of patterns) for (const kind of rule.roots) byRoot.set(kind, [...(byRoot.get(kind) ?? []), rule]);
  // A set is iterated in order of insertion, additions included, so it serves as the queue.
  const pending = new Set(first);
  let visitsLeft = (pending.size + 1) * mostVisitsPerOp;
  for (const op of pending) {
    pending.delete(op);
    if (visitsLeft-- === 0) throw new Error(`rewriting does not settle, at ${op.name}`);
    const rules = byRoot.get(op.definition);
    if (!rules || !op.parentRegion) continue;
    const rewrite = new Rewriter(op, (touched) => pending.add(touched));
    for (const rule of rules) if (op.parentRegion) rule.apply(op, rewrite);
  }
}
