/** The rules by which an access may follow others to the same bytes. */
import type { FindingKind, Site } from "../finding.ts";
import type { Warp } from "../machine.ts";
import type { Path } from "../observer.ts";
import type { Event, Ordering } from "./ordering.ts";

/** An access, as it is remembered. As an event, it is its issue. There are millions, so it is one flat object. */
export interface Mark extends Event {
  /** That of the whole warp's instruction. */
  readonly site: Site;
  readonly lane: number;
  readonly path: Path;
  readonly content: number | undefined;
  /** Its cluster's. Nothing orders the accesses of two clusters. */
  readonly ordering: Ordering;
  /** Of one that goes on after its issue. To know any one of these is to know that it has ended. */
  readonly ends: Event[] | undefined;
}

export interface History {
  /** The last write, or several that put the same bytes there in any order. */
  readonly writes: readonly Mark[];
  /** What the writes came after. Another write of the same bytes must come after it too. */
  readonly overwritten: readonly Mark[];
  /** The last read since. Hundreds of threads may read one word, so the others are a list that shares its tail. */
  readonly read?: Mark;
  readonly beforeRead?: History;
  /** How many more reads may join before those that others imply are dropped. */
  readonly room: number;
}

const history = (
  writes: History["writes"],
  overwritten: History["overwritten"],
  read?: Mark,
  beforeRead?: History,
  room = 1,
): History => ({ writes, overwritten, read, beforeRead, room });

export const untouched: History = history([], []);

/** An access as it is issued. */
export interface Attempt {
  readonly mark: Mark;
  readonly warp: Warp;
  conflict(kind: FindingKind, earlier: Mark): void;
}

export function precedes(mark: Mark, ordering: Ordering, warp: Warp, lane: number): boolean {
  if (mark.ordering !== ordering) return false;
  if (!mark.ends) return ordering.knows(warp, lane, mark);
  for (const end of mark.ends) if (ordering.knows(warp, lane, end)) return true;
  return false;
}

const follows = ({ mark, warp }: Attempt, earlier: Mark): boolean => precedes(earlier, mark.ordering, warp, mark.lane);

/** Whether an access that precedes the attempt has also ended as seen from its path. */
const sees = ({ mark, warp }: Attempt, earlier: Mark): boolean =>
  mark.path !== "engine" ||
  earlier.path === "engine" ||
  (earlier.ends ?? [earlier]).some((end) => mark.ordering.knowsFenced(warp, mark.lane, end));

const unordered = (attempt: Attempt, earlier: Mark): void =>
  attempt.conflict(earlier.ends?.length === 0 ? "in flight" : "race", earlier);

/** The oldest first. */
function readsOf(last: History): Mark[] {
  const marks: Mark[] = [];
  for (let each: History | undefined = last; each?.read; each = each.beforeRead) marks.push(each.read);
  return marks.reverse();
}

/**
 * Without the reads that the attempt, or a later one by the same thread, implies. One from another cluster stands for all.
 * It then has room to grow several times over, so a read takes constant time.
 */
function thinned(before: History, attempt: Attempt): History {
  const { ordering } = attempt.mark;
  const kept = new Map<number | Mark, Mark>();
  for (const [at, read] of readsOf(before).entries()) {
    if (read.ordering === ordering ? follows(attempt, read) : at > 0) continue;
    kept.set(read.ends || read.ordering !== ordering ? read : read.agent, read);
  }
  const { writes, overwritten } = before;
  let after = history(writes, overwritten);
  for (const read of kept.values()) after = history(writes, overwritten, read, after, 8 * kept.size);
  return after;
}

/** A read must follow one of the writes, which all gave the same bytes. */
export function afterRead(before: History, attempt: Attempt): History {
  const { writes, overwritten } = before;
  let isSafe = writes.length === 0;
  for (const write of writes) isSafe ||= follows(attempt, write) && sees(attempt, write);
  if (!isSafe) {
    const unfenced = writes.find((write) => follows(attempt, write));
    if (unfenced) attempt.conflict("missing fence", unfenced);
    else unordered(attempt, writes[0]);
  }
  const earlier = before.room > 0 ? before : thinned(before, attempt);
  return history(writes, overwritten, attempt.mark, earlier.read && earlier, earlier.room - 1);
}

/** A write must follow every access so far, unless it only repeats what another thread is writing. */
export function afterWrite(before: History, attempt: Attempt): History {
  const { writes, overwritten } = before;
  const { mark } = attempt;
  const isTwin =
    mark.content !== undefined && writes.some((write) => write.content === mark.content && !follows(attempt, write));
  const earlier = isTwin ? overwritten : before.read ? writes.concat(readsOf(before)) : writes;
  for (const other of earlier)
    if (!follows(attempt, other) && !(isTwin && other.content === mark.content)) unordered(attempt, other);
  if (isTwin) {
    const twins = writes.filter((write, at) => at === 0 || write.ordering === mark.ordering);
    return history([...twins, mark], overwritten, before.read, before.beforeRead, before.room);
  }
  for (const other of earlier)
    if (!sees(attempt, other) && follows(attempt, other)) attempt.conflict("missing fence", other);
  return history([mark], earlier);
}
