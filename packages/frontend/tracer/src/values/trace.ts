/** The state of one run of a kernel's body: where ops go, which values are in scope, and which are still unused. */
import {
  Builder,
  callerLocation,
  type Location,
  Operation,
  onBehalfOf,
  Refusal,
  type Region,
  refuse,
  type Value,
} from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { isHostOp, limitKeeper, type ProgramOp } from "@dialect/gpu-layout/block";

export interface Scope {
  readonly region: Region;
  readonly kind: "kernel" | "grid" | "loop" | "branch" | "role" | "combining function";
  /** Set on a loop's second pass, to the region of its first. */
  readonly repeats?: Region;
  /** Set on a loop whose iterations all run at once, to its extents. */
  readonly parallelExtents?: readonly number[];
}

type Usable = "predicate" | "tile";

const adviceOnUnused: Readonly<Record<Usable, string>> = {
  predicate:
    "JavaScript's if, ?:, !, && and || take any traced value as true; write T.if(p, () => …), p.select(a, b), " +
    "p.not(), p.and(q) or p.or(q)",
  tile: "arithmetic makes a new tile, and changes nothing; to update a fragment, write sum.set(sum.add(x))",
};

let current: Trace | undefined;

export function currentTrace(): Trace {
  return current ?? refuse("this can be used only in a kernel's body, while that is being traced");
}

/** Appends to the innermost open region, for the line that is calling. */
export const here = (): Builder => new TraceBuilder(currentTrace());

class TraceBuilder extends Builder {
  readonly #trace: Trace;

  constructor(trace: Trace) {
    super(trace.scope.region, undefined, callerLocation());
    this.#trace = trace;
  }

  override insert<Op extends Operation>(op: Op): Op {
    for (const operand of op.operands) this.#trace.checkInScope(operand);
    if (this.#trace.scope.kind === "kernel" && !op.definition.boundary && !isHostOp(op)) {
      refuse("only scalar arithmetic can stand outside a grid", "move this into a loop over T.grid(…)");
    }
    this.#trace.keepLimits(super.insert(op));
    return op;
  }
}

export class Trace {
  readonly program: ProgramOp;
  readonly target: TargetInfo;
  readonly keepLimits: (op: Operation) => void = limitKeeper();
  readonly #open: Scope[];
  readonly #closed = new Map<Region, Scope>();
  readonly #unused = new Map<object, { readonly what: Usable; readonly location: Location | undefined }>();

  private constructor(program: ProgramOp, target: TargetInfo) {
    this.program = program;
    this.target = target;
    this.#open = [{ region: program.body, kind: "kernel" }];
  }

  /** Fills an empty program with what `body` does. */
  static record(program: ProgramOp, target: TargetInfo, body: () => void): void {
    const outer = current;
    const trace = new Trace(program, target);
    current = trace;
    try {
      onBehalfOf(program.location, body);
      trace.#finish();
    } finally {
      current = outer;
    }
  }

  get scope(): Scope {
    return this.#open[this.#open.length - 1];
  }

  /** Whether this is within the second pass of some loop. */
  get isRepeating(): boolean {
    return this.#open.some((scope) => scope.repeats);
  }

  /** The loop around this point whose iterations all run at once, if there is one. */
  get parallelScope(): Scope | undefined {
    return this.#open.find((scope) => scope.parallelExtents);
  }

  enter(scope: Scope): void {
    this.#open.push(scope);
  }

  leave(): void {
    this.#closed.set(this.scope.region, this.scope);
    this.#open.pop();
  }

  within(scope: Scope, work: () => void): void {
    this.enter(scope);
    try {
      work();
    } finally {
      this.leave();
    }
  }

  /** Makes it an error if `markUsed` is never called for `token`. */
  expectUse(token: object, what: Usable): void {
    this.#unused.set(token, { what, location: callerLocation() });
  }

  markUsed(token: object): void {
    this.#unused.delete(token);
  }

  checkInScope(value: Value): void {
    const region = value.owner instanceof Operation ? value.owner.parentRegion : value.owner;
    if (this.#open.some((scope) => scope.region === region)) return;
    const home = region && this.#closed.get(region);
    if (!home) {
      refuse(
        "this uses a value from another trace",
        "a traced value lives only while its kernel's body runs; compute it again here",
      );
    }
    const line = (value.producer ?? home.region.owner).location?.line;
    if (home.kind === "grid") {
      refuse(
        `this uses a value from line ${line} outside the block that made it`,
        "blocks and grids share nothing but tensors; pass it through a T.scratch parameter",
      );
    }
    if (home.kind === "role")
      refuse(
        `this uses a value from line ${line} outside the role that made it`,
        "pass it through a shared buffer and a barrier",
      );
    const advice = `make it a fragment before the ${home.kind}, const p = T.fragment(…), and write p.set(…) inside`;
    if (this.#open.some((scope) => scope.repeats === region)) {
      refuse(`a JavaScript variable carries the value from line ${line} into the loop's next iteration`, advice);
    }
    refuse(`this uses a value from line ${line} outside the ${home.kind} that made it`, advice);
  }

  #finish(): void {
    if (this.scope.kind !== "kernel") {
      throw new Refusal(`this ${this.scope.kind} was never finished`, {
        location: this.scope.region.owner.location,
        notes: ["run it with for (const i of …)"],
      });
    }
    for (const { what, location } of this.#unused.values()) {
      throw new Refusal(`this ${what} is never used`, { location, notes: [adviceOnUnused[what]] });
    }
    // Second passes were only detached, so that a value that escaped from one could still say where it came from.
    for (const { region, repeats } of this.#closed.values()) if (repeats) region.owner.erase();
  }
}
