/**
 * The cheapest way from one plain layout to another, found from the two maps alone. Each bit of the tile's coordinates
 * belongs to the register, the lane or the warp, and a conversion is told by the bits that change hands:
 *
 *   register → register                   a new name, which is free
 *   register → a copying lane or warp     a select: each thread keeps one half
 *   lane → lane, lane → register          a shuffle
 *   register → lane                       a shuffle between two selects, in trade for a bit that goes the other way
 *   anything else, to or from the warp    shared memory
 */
import type { DType } from "@core/ir";
import { binaryBases, isAmong, sameBasis, withoutRegisters } from "./bases.ts";
import { log2 } from "./extent.ts";
import type { Banks, MatrixMove } from "./hardware.ts";
import { type Coordinates, isCopy, type Layout, type PlacedDigit } from "./layout.ts";
import { bestSwizzle, type Swizzle } from "./swizzle.ts";

/** A bit that leaves the registers for the lane, and one that leaves the lane for the registers. */
export interface Trade {
  /** The target's digit, whose basis the source has in registers. */
  readonly arriving: PlacedDigit;
  /** The source's digit, whose basis the target has in registers. */
  readonly leaving: PlacedDigit;
}

/** A conversion in which no element leaves its warp. Its steps come in the order of these fields. */
export interface WarpRoute {
  readonly kind: "registers" | "shuffles";
  /** Register bits that stay so, along which narrow elements are packed to travel as one word. */
  readonly packed: readonly Coordinates[];
  /** Digits that were copies, and take a register bit as their basis. */
  readonly choices: readonly PlacedDigit[];
  /** The layout of the words, once chosen. */
  readonly chosen: Layout;
  readonly trades: readonly Trade[];
  /** The layout of the words at the end. */
  readonly target: Layout;
  /** How many instructions each thread issues. */
  readonly selects: number;
  readonly shuffles: number;
}

export interface SharedRoute extends Swizzle {
  readonly kind: "shared";
}

export type Route = WarpRoute | SharedRoute;

export const wordBits = 32;
/** Estimates, in passes over the banks, for a select or its like and a barrier. A shuffle takes the same path, and is one pass. */
export const arithmeticCost = 0.25;
const barrierCost = 16;

export const costOfRoute = (route: Route): number =>
  route.kind === "shared"
    ? route.store.passes + barrierCost + route.load.passes
    : route.shuffles + route.selects * arithmeticCost;

/** Lets each digit that only copies choose a register bit that the target wants among its lanes or warps. */
function choose(from: Layout, to: Layout): { choices: PlacedDigit[]; chosen: Layout } {
  const choices: PlacedDigit[] = [];
  let chosen = from;
  const isInRegisters = (basis: Coordinates): boolean => isAmong(binaryBases(chosen.digits("register")), basis);
  const offer = (digit: PlacedDigit, at: number, basis: Coordinates | undefined): void => {
    if (!(basis && digit.radix === 2 && isCopy(digit) && isInRegisters(basis))) return;
    choices.push({ ...digit, basis });
    const digits = chosen.digits(digit.input).with(at, { radix: 2, basis });
    chosen = withoutRegisters(chosen, [basis]).withDigits(digit.input, digits);
  };
  // A digit that takes the very bit which the target has in its place needs no shuffle afterwards.
  for (const input of ["warp", "lane"] as const)
    for (const [at, digit] of chosen.placed(input).entries()) offer(digit, at, to.digits(input)[at]?.basis);
  for (const [at, digit] of chosen.placed("lane").entries())
    offer(digit, at, binaryBases(to.digits("lane")).find(isInRegisters));
  return { choices, chosen };
}

/** Undefined if some element must leave its warp. */
export function routeInWarp(from: Layout, to: Layout, element: DType): WarpRoute | undefined {
  const { choices, chosen } = choose(from.withoutRegisterCopies(), to);
  const agree = (input: "lane" | "warp"): boolean =>
    chosen.digits(input).length === to.digits(input).length &&
    chosen.digits(input).every(({ radix, basis }, at) => {
      const other = to.digits(input)[at];
      return radix === other.radix && sameBasis(basis, other.basis);
    });
  if (!agree("warp")) return undefined;
  const kind = agree("lane") ? "registers" : "shuffles";
  const [before, after] = [chosen, to].map((layout) => binaryBases(layout.digits("register")));
  const room = kind === "registers" && choices.length === 0 ? 0 : log2(Math.ceil(wordBits / element.bits));
  const packed = before.filter((bit) => isAmong(after, bit)).slice(0, room);
  const [source, target] = [chosen, to.withoutRegisterCopies()].map((layout) => withoutRegisters(layout, packed));
  // Both layouts have as many lane digits, and a bit arrives only if no copy was left to choose it. So enough leave.
  const leaving = chosen.placed("lane").filter(({ basis }) => isAmong(after, basis));
  const trades = to
    .placed("lane")
    .filter(({ basis }) => isAmong(before, basis))
    .map((arriving, at) => ({ arriving, leaving: leaving[at] }));
  const [held, wanted] = [source, target].map((layout) => layout.size("register") * Math.ceil(element.bits / wordBits));
  return {
    kind,
    packed,
    choices,
    chosen: source,
    trades,
    target,
    selects: held * (2 ** choices.length - 1) + trades.length * (held + wanted),
    shuffles: kind === "shuffles" ? wanted : 0,
  };
}

/** Both layouts are plain, over as many lanes and warps, and give each block the same part. */
export function routeBetween(
  from: Layout,
  to: Layout,
  element: DType,
  moves: readonly MatrixMove[],
  banks?: Banks,
): Route {
  const near = routeInWarp(from, to, element);
  if (near?.kind === "registers") return near;
  const shared = { kind: "shared", ...bestSwizzle(from, to, element, moves, banks) } as const;
  return near && costOfRoute(near) <= costOfRoute(shared) ? near : shared;
}

const counted = (count: number, noun: string): string => `${count || "no"} ${noun}${count === 1 ? "" : "s"}`;

/** Ends the sentence "it changes its layout …". */
export function describeRoute(route: Route): string {
  switch (route.kind) {
    case "registers":
      return route.selects === 0 ? "in registers" : `in registers, by ${counted(route.selects, "select")}`;
    case "shuffles":
      return `within each warp, by ${counted(route.shuffles, "shuffle")} and ${counted(route.selects, "select")}`;
    case "shared":
      return `through shared memory, with ${counted(route.store.conflicts + route.load.conflicts, "bank conflict")}`;
  }
}
