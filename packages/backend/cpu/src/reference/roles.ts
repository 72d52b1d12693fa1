/** Roles on the cpu device: each is a generator, which runs until a barrier makes it wait. */
import { type Location, Refusal } from "@core/ir";

export class PhaseBarrier {
  readonly #arrivals: number;
  #arrived = 0;

  constructor(arrivals: number) {
    this.#arrivals = arrivals;
  }

  arrive(): void {
    this.#arrived++;
  }

  /** As on a card, only the parity tells one phase from another. */
  hasEnded(phase: number): boolean {
    return (Math.floor(this.#arrived / this.#arrivals) - phase) % 2 !== 0;
  }
}

export interface Pause {
  readonly barrier: PhaseBarrier;
  readonly phase: number;
  readonly location: Location | undefined;
}

/** It pauses at a barrier, or with nothing to wait for, as in a loop that may be polling. */
type Role = Generator<Pause | undefined, void>;

export function runSideBySide(roles: readonly Role[]): void {
  const paused = new Map<Role, Pause | undefined>(roles.map((role) => [role, undefined]));
  while (paused.size > 0) {
    const [ready] = [...paused].find(([, pause]) => !pause || pause.barrier.hasEnded(pause.phase)) ?? [];
    if (!ready) {
      const [{ phase, location }] = [...paused.values()] as Pause[];
      const notes = ["every role waits or has ended; count the arrivals, and see that no phase is passed twice unseen"];
      throw new Refusal(`this waits for ever for phase ${phase} of its barrier`, { location, notes });
    }
    const { done, value } = ready.next();
    // It goes to the back of the queue.
    paused.delete(ready);
    if (!done) paused.set(ready, value);
  }
}
