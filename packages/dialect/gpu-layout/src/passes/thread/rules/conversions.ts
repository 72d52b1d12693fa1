/** A conversion whose elements stay in their warp: selects and shuffles, as its route says. */
import { arith, arithmetic, type Builder, bool, type DType, elementOf, i32, u8, u16, type Value } from "@core/ir";
import { ConvertLayout } from "../../../ir/block/tiles.ts";
import { layoutOf } from "../../../ir/block/types.ts";
import { ShuffleFrom, VectorType } from "../../../ir/thread/ops.ts";
import { flipped, hasBit, sameBasis, withoutRegisters } from "../../../layout/bases.ts";
import { range } from "../../../layout/extent.ts";
import { type Coordinates, isCopy, type Layout, type PlacedDigit } from "../../../layout/layout.ts";
import { routeInWarp, type WarpRoute, wordBits } from "../../../layout/route.ts";
import { registerCoordinates, registerFinder } from "../../../layout/slicing.ts";
import { type Context, concatenate, pick, type Rule, rule } from "./context.ts";
import { combine, threadFields } from "./digits.ts";

/** A thread's registers, and what they stand for. */
interface Held {
  readonly registers: Value;
  readonly layout: Layout;
}

/** The registers of `layout`, each taken from the one that holds the element which `from` names. */
function take(builder: Builder, held: Held, layout: Layout, from = (at: Coordinates): Coordinates => at): Value {
  const find = registerFinder(held.layout);
  const indices = registerCoordinates(layout).map((at) => find(from(at)));
  return pick(builder, [held.registers], indices);
}

/** Where each part of a word lies from its first. */
const partsOf = (packed: readonly Coordinates[], { shape }: Layout): Coordinates[] =>
  packed.reduce<Coordinates[]>(
    (parts, bit) => parts.concat(parts.map((part) => flipped(part, bit))),
    [shape.map(() => 0)],
  );

const unsignedLike = (element: DType): DType => (element.bits === 8 ? u8 : u16);

/** Selects and shuffles work on words, so narrow elements are widened, and share a word where they can. */
function pack(builder: Builder, held: Held, packed: readonly Coordinates[]): Held {
  const element = elementOf(held.registers.type);
  if (element.bits >= wordBits) return held;
  const { cast, number, xor } = arithmetic(builder);
  const layout = withoutRegisters(held.layout, packed);
  const fields = partsOf(packed, layout).map((part, at) => {
    const source = take(builder, held, layout, (first) => flipped(first, part));
    const bits = element === bool ? source : builder.value(arith.Bitcast, { source, to: unsignedLike(element) });
    const left = cast(bits, i32);
    return builder.value(arith.ShiftLeft, { left, right: number(at * element.bits, left.type) });
  });
  return { layout, registers: fields.reduce((word, field) => xor(word, field)) };
}

function unpack(builder: Builder, words: Held, packed: readonly Coordinates[], element: DType): Held {
  if (element.bits >= wordBits) return words;
  const { and, cast, shiftRight } = arithmetic(builder);
  const parts = range(2 ** packed.length).map((at) => {
    const field = shiftRight(words.registers, at * element.bits);
    if (element === bool) return cast(and(field, 1), bool);
    return builder.value(arith.Bitcast, { source: cast(field, unsignedLike(element)), to: element });
  });
  const digits = [...words.layout.digits("register"), ...packed.map((basis) => ({ radix: 2, basis }))];
  const layout = words.layout.withDigits("register", digits);
  return { layout, registers: pick(builder, parts, range(layout.size("register"))) };
}

/** The registers of `layout`, where the threads in which `digit` is set take those across `bit` instead. */
function selectAcross(
  builder: Builder,
  context: Context,
  held: Held,
  { digit, bit }: { digit: PlacedDigit; bit: Coordinates },
  layout = held.layout,
): Held {
  const { and, div, equal, select } = arithmetic(builder);
  const own = take(builder, held, layout);
  const across = take(builder, held, layout, (at) => flipped(at, bit));
  const scalar = equal(and(div(digit.input === "lane" ? context.lane : context.warp, digit.place), 1), 1);
  const isSet = builder.value(arith.Splat, { scalar }, new VectorType(bool, layout.size("register")));
  return { layout, registers: select(isSet, across, own) };
}

/**
 * In one shuffle all lanes offer the same register, so a trade goes along diagonals. Say that bit r leaves the
 * registers for lane bit x, and lane bit y enters them. Lane y first swaps its registers, so that register s holds
 * r = s ^ y. For register s, lane x then reads lane y = s ^ x, and so gets r = x. A last swap by x puts y in its place.
 */
function shuffle(builder: Builder, context: Context, held: Held, { chosen, trades, target }: WarpRoute): Held {
  const offered = trades.reduce(
    (words, { arriving, leaving }) => selectAcross(builder, context, words, { digit: leaving, bit: arriving.basis }),
    held,
  );
  const lanes = chosen.placed("lane").filter((digit) => !isCopy(digit));
  const readBy = (digit: PlacedDigit): PlacedDigit | undefined =>
    trades.find(({ arriving }) => sameBasis(arriving.basis, digit.basis))?.leaving ??
    lanes.find(({ basis }) => sameBasis(basis, digit.basis));
  const fields = threadFields(builder, context, target, (digit) => readBy(digit)?.place ?? 0);
  const firstLane = combine(builder, "add", fields);
  const find = registerFinder(chosen);
  const received = registerCoordinates(target).map((at) => {
    const inLane = lanes.filter(({ basis }) => hasBit(at, basis));
    const traded = trades.filter(({ leaving }) => hasBit(at, leaving.basis)).map(({ arriving }) => arriving);
    const register = find([...inLane, ...traded].reduce((step, { basis }) => flipped(step, basis), at));
    const lane = combine(builder, "xor", [firstLane, ...inLane.map(({ place }) => place)]);
    return builder.value(ShuffleFrom, { source: pick(builder, [offered.registers], [register]), lane });
  });
  return trades.reduce(
    (words, { arriving, leaving }) => selectAcross(builder, context, words, { digit: arriving, bit: leaving.basis }),
    { layout: target, registers: concatenate(builder, received) },
  );
}

export const conversionRule: Rule = rule(ConvertLayout, ({ source, result }, builder, context) => {
  const [from, to, element] = [layoutOf(source), layoutOf(result), elementOf(source.type)];
  const held = { layout: from, registers: context.get(source) };
  if (from.sharesThreadsWith(to)) return take(builder, held, to);
  const route = routeInWarp(from, to, element);
  if (!route) throw new Error(`${from.text} cannot become ${to.text} within a warp`);
  const chosen = route.choices.reduce(
    (words, digit) =>
      selectAcross(builder, context, words, { digit, bit: digit.basis }, withoutRegisters(words.layout, [digit.basis])),
    pack(builder, held, route.packed),
  );
  const arrived = route.kind === "shuffles" ? shuffle(builder, context, chosen, route) : chosen;
  return take(builder, unpack(builder, arrived, route.packed, element), to);
});
