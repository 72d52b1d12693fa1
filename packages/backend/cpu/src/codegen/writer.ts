/** The C of one kernel, as it is being written. Every name is made up here, and nothing of the user's becomes text. */
import type { Location, Operation } from "@core/ir";
import type { Message } from "@core/runtime";
import { bytesOfType } from "./scalars.ts";

/** A place at which a kernel may stop its launch: a refusal, or an assertion. */
export type FaultSite = { readonly reason: string; readonly location?: Location } | { readonly message: Message };

/** A buffer in the thread's scratch memory. Its memory serves others before its first use, and after its last. */
export interface Slot {
  readonly name: string;
  readonly type: string;
  readonly bytes: number;
  readonly born: number;
  dies: number;
}

/** Of a line of the cache. */
export const lineBytes = 64;

/** A traced location finds its fields on demand, and a plan is plain data. */
export const plainLocation = ({ location: at }: Operation): Location | undefined =>
  at && { file: at.file, line: at.line, column: at.column };

export class Writer {
  /** Those of the whole file. */
  readonly sites: FaultSite[];
  readonly #slots: Slot[] = [];
  readonly #lines: string[] = [];
  #names = 0;
  /** Counts the ops so far. */
  #time = 0;

  constructor(sites: FaultSite[]) {
    this.sites = sites;
  }

  fresh(stem = "v"): string {
    return `${stem}${this.#names++}`;
  }

  line(text: string): void {
    this.#lines.push(text);
  }

  /** A constant that holds what `expression` is now. */
  let(type: string, expression: string): string {
    const name = this.fresh();
    this.line(`${type} const ${name} = ${expression};`);
    return name;
  }

  /** A statement that ends the launch. */
  fault(site: FaultSite, detail = "0"): string {
    return `FAULT(${this.sites.push(site)}, ${detail})`;
  }

  refusal(reason: string, op: Operation): string {
    return this.fault({ reason, location: plainLocation(op) });
  }

  nextOp(): void {
    this.#time++;
  }

  slot(type: string, length: number): Slot {
    const bytes = Math.ceil((length * bytesOfType(type)) / lineBytes) * lineBytes;
    const slot = { name: this.fresh("b"), type, bytes, born: this.#time, dies: this.#time };
    this.#slots.push(slot);
    return slot;
  }

  touch(slot: Slot | undefined): void {
    if (slot) slot.dies = this.#time;
  }

  /** What a loop's body uses from outside must last until its end. */
  looping(body: () => void): void {
    const [start, outer] = [this.#time, this.#slots.length];
    this.nextOp();
    body();
    for (const slot of this.#slots.slice(0, outer)) if (slot.dies > start) this.touch(slot);
  }

  /** Places each slot at the lowest offset that is free for as long as it lives. */
  finish(): { declarations: string[]; body: string[]; scratchBytes: number } {
    let [live, scratchBytes] = [[] as { offset: number; slot: Slot }[], 0];
    const declarations = this.#slots.map((slot) => {
      live = live.filter((other) => other.slot.dies >= slot.born).sort((a, b) => a.offset - b.offset);
      let offset = 0;
      for (const other of live) if (offset + slot.bytes > other.offset) offset = other.offset + other.slot.bytes;
      live.push({ offset, slot });
      scratchBytes = Math.max(scratchBytes, offset + slot.bytes);
      return `${slot.type}* const ${slot.name} = (${slot.type}*)(scratch + ${offset});`;
    });
    return { declarations, body: this.#lines, scratchBytes };
  }
}
