/**
 * Happens-before within one cluster, by vector clocks.
 *
 * Every event takes a time from one counter. An agent is a thread, or a warp as a whole for what all its lanes see at
 * once. A clock holds two times for each agent: up to when its events are known, and up to when its accesses are also
 * known to have passed a proxy fence. A thread's clock never changes once made, so lanes that have synchronised alike
 * share one, and the cost is about that of a clock for each warp.
 */
import type { Block, Lanes, Warp } from "../machine.ts";

export interface Event {
  readonly agent: number;
  readonly time: number;
}

type Clock = Int32Array;

function raise(clock: Clock, other: Clock): void {
  for (let at = 0; at < other.length; at++) if (other[at] > clock[at]) clock[at] = other[at];
}

export class Ordering {
  readonly #firstBlock: number;
  readonly #warpsPerBlock: number;
  /** Each warp's lanes are followed by the warp itself. */
  readonly #agentsPerWarp: number;
  readonly #agents: number;
  readonly #clocks: Clock[];
  readonly #signals = new WeakMap<object, Clock>();
  #now = 0;

  constructor(blocks: readonly Block[]) {
    const [{ id, warps }] = blocks;
    this.#firstBlock = id;
    this.#warpsPerBlock = warps.length;
    this.#agentsPerWarp = warps[0].size + 1;
    this.#agents = blocks.length * warps.length * this.#agentsPerWarp;
    this.#clocks = new Array(this.#agents).fill(new Int32Array(2 * this.#agents));
  }

  /** Something that one lane, or else the whole warp, does now. */
  event(warp: Warp, lane: number = warp.size): Event {
    return { agent: this.#agent(warp, lane), time: ++this.#now };
  }

  knows(warp: Warp, lane: number, { agent, time }: Event): boolean {
    const self = this.#agent(warp, lane);
    return agent === self || agent === self - lane + warp.size || this.#clocks[self][agent] >= time;
  }

  knowsFenced(warp: Warp, lane: number, { agent, time }: Event): boolean {
    return this.#clocks[this.#agent(warp, lane)][this.#agents + agent] >= time;
  }

  release(warp: Warp, lanes: Lanes, signal: object): void {
    const held = this.#held(signal);
    for (const clock of new Set(lanes.map((lane) => this.#clocks[this.#agent(warp, lane)]))) raise(held, clock);
    for (const lane of [...lanes, warp.size]) held[this.#agent(warp, lane)] = this.#now;
  }

  acquire(warp: Warp, signal: object): void {
    const held = this.#held(signal);
    this.#update(warp, (clock) => raise(clock, held));
  }

  forward(from: object, to: object): void {
    raise(this.#held(to), this.#held(from));
  }

  proxyFence(warp: Warp): void {
    this.#update(warp, (clock) => {
      const fenced = clock.subarray(this.#agents);
      raise(fenced, clock.subarray(0, this.#agents));
      for (const lane of [...warp.lanes, warp.size]) fenced[this.#agent(warp, lane)] = this.#now;
    });
  }

  #agent({ block, id }: Warp, lane: number): number {
    return ((block.id - this.#firstBlock) * this.#warpsPerBlock + id) * this.#agentsPerWarp + lane;
  }

  #held(signal: object): Clock {
    const clock = this.#signals.get(signal) ?? new Int32Array(2 * this.#agents);
    this.#signals.set(signal, clock);
    return clock;
  }

  /** Gives each active lane a changed copy of its clock. */
  #update(warp: Warp, change: (clock: Clock) => void): void {
    const copies = new Map<Clock, Clock>();
    for (const lane of warp.lanes) {
      const agent = this.#agent(warp, lane);
      const old = this.#clocks[agent];
      let copy = copies.get(old);
      if (!copy) {
        copy = old.slice();
        change(copy);
        copies.set(old, copy);
      }
      this.#clocks[agent] = copy;
    }
  }
}
