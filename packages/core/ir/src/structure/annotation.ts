/**
 * An annotation is a typed note on an op, for a later pass. Unlike an attribute, it may come from another dialect than its op.
 *
 *   const unrolls = defineAnnotation("unrolls", attribute.count);
 *   unrolls.set(loop, 4);                                           // flow.for … @{unrolls = 4}
 */
import type { Attribute, Guard } from "./attribute.ts";
import type { Operation } from "./operation.ts";

export interface Annotation<Note> {
  of(op: Operation): Note | undefined;
  set<Op extends Operation>(op: Op, note: Note | undefined): Op;
}

export function defineAnnotation<Note extends Attribute>(name: string, guard: Guard<Note>): Annotation<Note> {
  return {
    of({ annotations: { [name]: note } }) {
      return note !== undefined && guard.accepts(note) ? note : undefined;
    },
    set(op, note) {
      op.annotations = { ...op.annotations, [name]: note };
      return op;
    },
  };
}
