/**
 * A tensor is a few bytes of the JavaScript heap, so the collector must be told that the card is filling up. Past its limit, V8 marks
 * the heap for up to 10 ms within each such report. So a turn's changes are reported as one, in a turn of their own. That frees
 * nothing later, since a finaliser waits for a later turn anyway.
 */
import { setImmediate } from "node:timers";

/** Gives a function that counts the bytes which are taken or, if negative, given back. */
export function reportingLater(report: (change: number) => void): (change: number) => void {
  let unreported: number | undefined;
  function flush(): void {
    report(unreported as number);
    unreported = undefined;
  }
  return (change) => {
    if (unreported === undefined) setImmediate(flush);
    unreported = (unreported ?? 0) + change;
  };
}
