import { type Operation, print, type Region, Term } from "@core/ir";

/** One step of a recurrence, as a graph of its own, which no pass enters. */
export class Step extends Term {
  readonly graph: Operation & { readonly body: Region };

  constructor(graph: Step["graph"]) {
    super();
    this.graph = graph;
  }

  protected print(): string {
    return `step<${JSON.stringify(print(this.graph))}>`;
  }
}
