/**
 * Waits for a card's streams, and leaves the event loop free. To wake another thread, and to be woken by it, can take as long as
 * a short run does. So the events are first polled, once in each turn of the loop, and only a longer wait goes to Node's pool.
 */
import { setImmediate } from "node:timers/promises";
import type { Driver } from "@native/addon";
import type { CardEvent, CardStream } from "./queue.ts";

/** Counted from the call, so a run that is queued behind many others is hardly polled. */
const pollingMilliseconds = 2;

export class EventWaiter {
  readonly #driver: Driver;
  readonly #spareEvents: CardEvent[] = [];
  /** Waits take turns, so that any number of them poll once in a turn of the loop, or occupy one thread. */
  #lastWait: Promise<unknown> = Promise.resolve();

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** Resolves once the work so far on these streams is done, and never in this turn of the loop, which a series of runs would starve. */
  reached(streams: readonly CardStream[]): Promise<void> {
    const events = streams.map((stream) => {
      const event = this.#spareEvents.pop() ?? this.#driver.createUntimedEvent();
      this.#driver.record(stream, event);
      return event;
    });
    const deadline = performance.now() + pollingMilliseconds;
    const wait = (): Promise<void> => this.#wait(events, deadline);
    const turn = this.#lastWait.then(wait, wait);
    this.#lastWait = turn;
    return turn;
  }

  /** A capture begins and ends within one turn, so no poll meets one. */
  async #wait(events: readonly CardEvent[], deadline: number): Promise<void> {
    let happened = 0;
    do {
      await setImmediate();
      while (happened < events.length && this.#driver.hasHappened(events[happened])) happened++;
    } while (happened < events.length && performance.now() < deadline);
    if (happened < events.length) await this.#driver.synchronizeEventsAsync(events.slice(happened));
    this.#spareEvents.push(...events);
  }
}
