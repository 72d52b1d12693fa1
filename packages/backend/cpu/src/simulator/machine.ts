/** The state of a running launch, as instructions see it. */
import type { Operation } from "@core/ir";
import type { thread } from "@dialect/gpu-layout";
import { type Finding, type FindingKind, SimulationFault, type Site } from "./finding.ts";
import { type Cells, type GlobalTensor, type Span, sharedMemory } from "./memory.ts";
import type { Observer } from "./observer.ts";

/** Lane numbers, in rising order. */
export type Lanes = readonly number[];

/** Stands for the address of a lane that makes no access. */
export const absent = -1;

/** What a warp waits for. */
export interface Wait {
  /** The scheduler asks only when it would run the warp next, so this is the last moment to finish pending work. */
  isOver(): boolean;
  /** A phrase that follows the warp's name, for the report of a deadlock. */
  describe(): string;
}

/** Does one op for a warp's active lanes. */
export type Step = (warp: Warp) => Wait | undefined;

/** The value of a `future`: lent registers, which are laid out as a vector's are. */
export interface Future {
  readonly cells: Cells;
  /** The warp's `handOvers` just after the registers were lent. */
  readonly lentAt: number;
  /** The products that may still use them. */
  readonly users: Set<{ readonly site: Site }>;
  /** Set once a product has taken the registers over for its own result. */
  isSpent: boolean;
}

export class Block {
  readonly launch: thread.LaunchOp;
  readonly id: number;
  /** How many blocks the launch has. */
  readonly count: number;
  /** The blocks that run together, this one included, by rank. */
  readonly cluster: readonly Block[];
  readonly shared: Span;
  readonly warps: Warp[] = [];
  readonly observer: Observer | undefined;

  constructor(launch: thread.LaunchOp, id: number, count: number, cluster: readonly Block[], observer?: Observer) {
    this.observer = observer;
    this.launch = launch;
    this.id = id;
    this.count = count;
    this.cluster = cluster;
    this.shared = sharedMemory(launch.sharedBytes ?? 0);
  }

  get hasEnded(): boolean {
    return this.warps.every((warp) => warp.hasEnded);
  }

  /** Ends the launch, unless it is being checked: then the finding is noted, and the search goes on. */
  report(finding: Finding): void {
    if (!this.observer) throw new SimulationFault(finding);
    this.observer.report(finding);
  }
}

export class Warp {
  readonly block: Block;
  readonly id: number;
  /** The wave size. */
  readonly size: number;
  /** A value of `n` elements keeps element `e` of lane `l` at `l * n + e` past its first cell. */
  readonly registers: Cells;
  readonly tensors: readonly GlobalTensor[];
  readonly futures: Future[] = [];
  readonly observer: Observer | undefined;
  /** The active lanes. There is always one. */
  lanes: Lanes;
  /** The op that it is doing, or waits in. */
  op: Operation;
  /** How often registers have been lent or reclaimed. */
  handOvers = 0;
  hasEnded = false;

  constructor(block: Block, size: number, registers: Cells, tensors: readonly GlobalTensor[]) {
    this.block = block;
    this.id = block.warps.push(this) - 1;
    this.size = size;
    this.registers = registers;
    this.tensors = tensors;
    this.observer = block.observer;
    this.lanes = Array.from({ length: size }, (_, lane) => lane);
    this.op = block.launch;
  }

  site(lane?: number, action?: string): Site {
    const { name, location } = this.op;
    return { block: this.block.id, warp: this.id, lane, instruction: name, location, action };
  }

  /** Ends the launch. */
  fault(kind: FindingKind, message: string, lane?: number, ...others: readonly Site[]): never {
    throw new SimulationFault({ kind, message, sites: [this.site(lane), ...others] });
  }

  /** A fault that a checked launch can run past. */
  hazard(kind: FindingKind, message: string, lane?: number, ...others: readonly Site[]): void {
    this.block.report({ kind, message, sites: [this.site(lane), ...others] });
  }

  /** For an instruction that all lanes must issue together. */
  requireAllLanes(): void {
    if (this.lanes.length === this.size) return;
    this.fault("divergence", `only ${this.lanes.length} of a warp's ${this.size} lanes come to ${this.op.name}`);
  }

  /** The scalar at `cells[first + lane]`, on which the active lanes must agree. */
  agreed<T>(cells: ArrayLike<T>, first: number, what: string): T {
    const value = cells[first + this.lanes[0]];
    for (const lane of this.lanes) {
      if (cells[first + lane] !== value) this.fault("divergence", `a warp's lanes differ on ${what}`, lane);
    }
    return value;
  }

  /** The address in `span.memory` of an access that starts `offset` bytes past the span's origin, once it is checked. */
  locate(span: Span, offset: number, bytes: number, alignment: number, lane?: number): number {
    const address = span.origin + offset;
    if (address < span.start || address + bytes > span.end) {
      const [first, last] = [span.start - span.origin, span.end - span.origin - 1];
      const extent = last < first ? "is empty" : `has bytes ${first} to ${last}`;
      this.fault("out of bounds", `${bytes} bytes at ${offset} are outside ${span.name}, which ${extent}`, lane);
    }
    if (address % alignment !== 0) {
      this.fault("misaligned", `the access at byte ${offset} of ${span.name} is not aligned to ${alignment}`, lane);
    }
    return address;
  }
}

/** State that an instruction set keeps for each warp or block, made when it is first asked for. */
export function attached<Owner extends object, State>(create: (owner: Owner) => State): (owner: Owner) => State {
  const states = new WeakMap<Owner, State>();
  return (owner) => {
    const known = states.get(owner);
    if (known !== undefined) return known;
    const state = create(owner);
    states.set(owner, state);
    return state;
  };
}
