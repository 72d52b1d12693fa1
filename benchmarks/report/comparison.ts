/** What has moved between two runs, by more than chance would move it. */
import type { Results } from "./results.ts";
import { isMeasured, labelOf, type Resources, type Row, speedOf } from "./rows.ts";

export interface Change {
  /** The row's. */
  readonly label: string;
  readonly verdict: "better" | "worse" | "new";
  readonly what: string;
}

/** How far a speed moves from one run to the next, even where its rounds agree. */
const leastNoise = 0.04;

/** How far each count may move unmarked, given what it was. A vendor's compiler answers any edit with small changes. */
const slack: Readonly<Record<Exclude<keyof Resources, "occupancy">, (before: number) => number>> = {
  registers: () => 8,
  spillBytes: (before) => before / 4,
  instructions: (before) => Math.max(32, before / 20),
  launches: () => 0,
};

type Move = Omit<Change, "label">;

const move = (isWorse: boolean, what: string): Move => ({ verdict: isWorse ? "worse" : "better", what });

function movesOf(before: Row, after: Row): Move[] {
  if ("failure" in after) return "failure" in before ? [] : [move(true, after.failure)];
  if ("failure" in before) return [move(false, "it no longer fails")];
  if (isMeasured(before) && isMeasured(after)) {
    const [from, to] = [speedOf(before), speedOf(after)];
    const noise = Math.max(leastNoise, Math.hypot(before.noise ?? 0, after.noise ?? 0));
    return Math.abs(to / from - 1) > noise ? [move(to < from, `speed ${from.toFixed(3)} → ${to.toFixed(3)}`)] : [];
  }
  return (Object.keys(slack) as (keyof typeof slack)[]).flatMap((count) => {
    const [from, to] = [before, after].map(({ resources }) => resources?.[count] ?? 0);
    return Math.abs(to - from) > slack[count](from) ? [move(to > from, `${count} ${from} → ${to}`)] : [];
  });
}

/** Timed rows are compared by their speeds, and compiled ones by their counts. Rows that only `before` has are ignored. */
export function compare(before: Results, after: Results): Change[] {
  if (before.card !== after.card) {
    const [older, newer] = [before, after].map(({ card }) => (card ? `on ${card}` : "with no card"));
    throw new Error(`a run ${newer} cannot be compared with one ${older}`);
  }
  const known = new Map(before.rows.map((row) => [labelOf(row), row]));
  if (!after.rows.some((row) => known.has(labelOf(row)))) throw new Error("the two runs have no row in common");
  return after.rows.flatMap((row) => {
    const label = labelOf(row);
    const old = known.get(label);
    const moves: Move[] = old ? movesOf(old, row) : [{ verdict: "new", what: "the older run lacks it" }];
    return moves.map((each) => ({ label, ...each }));
  });
}

export const formatChange = ({ label, verdict, what }: Change): string => `${verdict.padEnd(7)}${label}: ${what}`;
