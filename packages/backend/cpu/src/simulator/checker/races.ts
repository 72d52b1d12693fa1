/** The rules by which an access may follow others to the same bytes. */
import type { FindingKind, Site } from "../finding.ts";
import type { Warp } from "../machine.ts";
import type { Path } from "../observer.ts";
import type { Event, Ordering } from "./ordering.ts";

/** An access, as it is remembered. */
export interface Mark {
  readonly site: Site;
  readonly path: Path;
  readonly content: number | undefined;
  /** Its cluster's. Nothing orders the accesses of two clusters. */
  readonly ordering: Ordering;
  /** To know any one of these is to know that it has ended. There are none while it is in flight. */
  readonly ends: Event[];
}

/** A list that shares its tail, since hundreds of threads may read one word. The latest comes first. */
interface Reads {
  readonly mark: Mark;
  readonly earlier: Reads | undefined;
  /** How many more may join before the list is thinned. */
  readonly room: number;
}

export interface History {
  /** The last write, or several that put the same bytes there in any order. */
  readonly writes: readonly Mark[];
  /** The reads since. One that a later one implies may be left out. */
  readonly reads: Reads | undefined;
  /** What the writes came after. Another write of the same bytes must come after it too. */
  readonly overwritten: readonly Mark[];
}

export const untouched: History = { writes: [], reads: undefined, overwritten: [] };

/** An access as it is issued. */
export interface Attempt {
  readonly mark: Mark;
  readonly warp: Warp;
  readonly lane: number;
  conflict(kind: FindingKind, earlier: Mark): void;
}

export const precedes = (mark: Mark, ordering: Ordering, warp: Warp, lane: number): boolean =>
  mark.ordering === ordering && mark.ends.some((end) => ordering.knows(warp, lane, end));

const follows = ({ mark, warp, lane }: Attempt, earlier: Mark): boolean => precedes(earlier, mark.ordering, warp, lane);

/** Whether a write that precedes the attempt is also visible on its path. */
const sees = ({ mark, warp, lane }: Attempt, write: Mark): boolean =>
  mark.path !== "engine" ||
  write.path === "engine" ||
  write.ends.some((end) => mark.ordering.knowsFenced(warp, lane, end));

const unordered = (attempt: Attempt, earlier: Mark): void =>
  attempt.conflict(earlier.ends.length === 0 ? "in flight" : "race", earlier);

function oldestFirst(reads: Reads | undefined): Mark[] {
  const marks: Mark[] = [];
  for (let each = reads; each; each = each.earlier) marks.push(each.mark);
  return marks.reverse();
}

/** Without those that the attempt or a later read by the same thread implies. One from another cluster stands for all. */
function thinned(marks: readonly Mark[], attempt: Attempt): Mark[] {
  const readerOf = (mark: Mark): number | Mark => (mark.path === "thread" ? mark.ends[0].agent : mark);
  const own = marks.filter((mark) => mark.ordering === attempt.mark.ordering && !follows(attempt, mark));
  const foreign = marks.slice(0, 1).filter((mark) => mark.ordering !== attempt.mark.ordering);
  return [...foreign, ...new Map(own.map((mark) => [readerOf(mark), mark])).values()];
}

/** A list is thinned each time that it has tripled, so a read takes constant time. */
function joined(reads: Reads | undefined, attempt: Attempt): Reads {
  const { mark } = attempt;
  if (!reads) return { mark, earlier: undefined, room: 0 };
  if (reads.room > 0) return { mark, earlier: reads, room: reads.room - 1 };
  const kept = thinned(oldestFirst(reads), attempt);
  let earlier: Reads | undefined;
  for (const each of kept) earlier = { mark: each, earlier, room: 0 };
  return { mark, earlier, room: 2 * kept.length };
}

/** A read must follow one of the writes, which all gave the same bytes. */
export function afterRead({ writes, reads, overwritten }: History, attempt: Attempt): History {
  if (writes.length > 0 && !writes.some((write) => follows(attempt, write) && sees(attempt, write))) {
    const unfenced = writes.find((write) => follows(attempt, write));
    if (unfenced) attempt.conflict("missing fence", unfenced);
    else unordered(attempt, writes[0]);
  }
  return { writes, reads: joined(reads, attempt), overwritten };
}

/** A write must follow every access so far, unless it only repeats what another thread is writing. */
export function afterWrite({ writes, reads, overwritten }: History, attempt: Attempt): History {
  const { mark } = attempt;
  const isTwin =
    mark.content !== undefined && writes.some((write) => write.content === mark.content && !follows(attempt, write));
  const earlier = isTwin ? overwritten : [...writes, ...oldestFirst(reads)];
  const isRepeated = (other: Mark): boolean => isTwin && other.content === mark.content;
  for (const other of earlier) if (!follows(attempt, other) && !isRepeated(other)) unordered(attempt, other);
  if (isTwin)
    return {
      writes: [...writes.filter((write, at) => at === 0 || write.ordering === mark.ordering), mark],
      reads,
      overwritten,
    };
  for (const write of writes)
    if (follows(attempt, write) && !sees(attempt, write)) attempt.conflict("missing fence", write);
  return { writes: [mark], reads: undefined, overwritten: earlier };
}
