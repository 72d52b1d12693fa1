import { Parser } from "@core/ir";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { blockedLayout, coalescedLayout, sliceLayout } from "./distributed.ts";
import { binaryPart, product, range } from "./extent.ts";
import { type Coordinates, Layout, type Position } from "./layout.ts";
import { registerCoordinates, registerFinder, slicedLayout } from "./slicing.ts";
import { Spread } from "./spread.ts";

const threadInputs = ["register", "lane", "warp"] as const;
const seeded = { seed: 1, numRuns: 200 };

const elementsOf = (shape: readonly number[]): number[][] =>
  shape.reduce<number[][]>((all, extent) => all.flatMap((at) => range(extent).map((next) => [...at, next])), [[]]);

const positionsOf = (layout: Layout): Position[] =>
  elementsOf(threadInputs.map((input) => layout.size(input))).map(([register, lane, warp]) => ({
    register,
    lane,
    warp,
  }));

const distinct = (elements: readonly Coordinates[]): Set<string> => new Set(elements.map(String));
const heldBy = (layout: Layout, thread: Position): number[][] =>
  range(layout.size("register")).map((register) => layout.apply({ ...thread, register }));
const threadsOf = (layout: Layout): Position[] => positionsOf(layout.withDigits("register", []));

const shapes = fc
  .array(fc.constantFrom(1, 2, 3, 4, 6, 8, 9, 10, 16), { minLength: 1, maxLength: 3 })
  .filter((shape) => product(shape) <= 200);

const steps = fc.array(fc.tuple(fc.constantFrom(...threadInputs), fc.nat(), fc.constantFrom(2, 2, 3, 4)), {
  maxLength: 4,
});

/** Any covering layout, with odd digits and with copies. */
const layouts = fc.tuple(shapes, steps).map(([shape, chosen]) => {
  const spread = new Spread(shape);
  for (const [input, axis, count] of chosen) spread.along(input, axis % shape.length, count);
  return spread.fill("register", [...shape.keys()]);
});

/** The same with one binary basis added to another, which is what a swizzle does. */
const swizzledLayouts = fc.tuple(layouts, fc.nat(), fc.nat()).map(([layout, from, to]) => {
  const [registers, lanes] = [layout.digits("register"), layout.digits("lane")];
  const [source, target] = [registers[from % registers.length], lanes[to % lanes.length]];
  if (source?.radix !== 2 || target?.radix !== 2) return layout;
  const basis = target.basis.map((step, axis) => step ^ source.basis[axis]);
  return layout.withDigits("lane", lanes.with(to % lanes.length, { radix: 2, basis }));
});

function law<Args extends [unknown, ...unknown[]]>(
  name: string,
  arbitraries: { [At in keyof Args]: fc.Arbitrary<Args[At]> },
  holds: (...args: Args) => void,
): void {
  test(name, () =>
    fc.assert(
      fc.property(fc.tuple<Args>(...arbitraries), (args) => holds(...args)),
      seeded,
    ),
  );
}

describe("laws", () => {
  law("apply undoes locate", [swizzledLayouts], (layout) => {
    const elements = elementsOf(layout.shape);
    expect(elements.map((element) => layout.apply(layout.locate(element)))).toEqual(elements);
  });

  law(
    "a layout covers its tile exactly when its positions hold every element",
    [swizzledLayouts, fc.nat()],
    (layout, at) => {
      const registers = layout.digits("register");
      const maimed = layout.withDigits("register", registers.toSpliced(at % registers.length, 1));
      expect(layout.coversTile).toBe(true);
      for (const each of [layout, maimed]) {
        const held = distinct(positionsOf(each).map((position) => each.apply(position)));
        expect(each.coversTile).toBe(held.size === product(each.shape));
      }
    },
  );

  law("permuting the layout permutes each element", [swizzledLayouts, fc.nat()], (layout, turn) => {
    const order = [...layout.shape.keys()].map((axis, _, all) => (axis + turn) % all.length);
    const positions = positionsOf(layout);
    const permuted = layout.permute([-1, ...order]);
    const expected = positions.map((position) => [0, ...order.map((axis) => layout.apply(position)[axis])]);
    expect(positions.map((position) => permuted.apply(position))).toEqual(expected);
    expect(permuted.permute(order.map((_, axis) => 1 + order.indexOf(axis))).text).toBe(layout.text);
  });

  law("collapsing leaves each thread the shadow of what it held", [layouts, fc.nat()], (layout, any) => {
    const axis = any % layout.shape.length;
    const collapsed = layout.collapse(layout.shape.with(axis, 1));
    expect(collapsed.coversTile).toBe(true);
    for (const thread of threadsOf(layout)) {
      const shadow = distinct(heldBy(layout, thread).map((element) => element.with(axis, 0)));
      expect(heldBy(collapsed, thread).map(String).sort()).toEqual([...shadow].sort());
      expect(heldBy(sliceLayout(layout, axis), thread)).toEqual(
        heldBy(collapsed, thread).map((at) => at.toSpliced(axis, 1)),
      );
    }
  });

  law(
    "a slice takes from each thread only what that thread holds",
    [layouts, fc.nat(), fc.nat(), fc.nat()],
    (layout, ...any) => {
      const axis = any[0] % layout.shape.length;
      const length = 1 + (any[1] % layout.shape[axis]);
      const starts = range(layout.shape[axis] - length + 1, binaryPart(length));
      const origin = layout.shape.map((_, at) => (at === axis ? starts[any[2] % starts.length] : 0));
      const part = slicedLayout(layout, origin, layout.shape.with(axis, length));
      fc.pre(part !== undefined);
      expect(part.coversTile).toBe(true);
      for (const thread of threadsOf(layout)) {
        const held = distinct(heldBy(layout, thread));
        const taken = heldBy(part, thread).map((element) => element.map((at, index) => at + origin[index]));
        expect(taken.filter((element) => !held.has(String(element)))).toEqual([]);
      }
    },
  );

  law(
    "spreading an atom is the product: each repeat is the atom, moved by its extent",
    [layouts, fc.nat(), fc.nat(3)],
    (atom, any, choice) => {
      const axis = any % atom.shape.length;
      // An odd digit is the most significant of its axis, so only an odd count can repeat an atom that has one.
      const count = atom.shape[axis] === binaryPart(atom.shape[axis]) ? [2, 3, 4, 6][choice] : 3;
      const whole = new Spread(atom.shape.with(axis, atom.shape[axis] * count), atom).fill("block", [axis]);
      expect([whole.coversTile, whole.size("block")]).toEqual([true, count]);
      const positions = positionsOf(atom);
      for (const block of range(count)) {
        const moved = (element: number[]): number[] => element.with(axis, element[axis] + block * atom.shape[axis]);
        expect(positions.map((at) => whole.apply({ ...at, block }))).toEqual(
          positions.map((at) => moved(atom.apply(at))),
        );
      }
    },
  );

  law("a register is found by its element", [layouts], (any) => {
    const layout = any.withoutRegisterCopies();
    expect(registerCoordinates(layout).map(registerFinder(layout))).toEqual(range(layout.size("register")));
  });

  law(
    "a coalesced layout covers any tile with any number of warps",
    [shapes, fc.nat(), fc.nat(5)],
    (shape, any, more) => {
      const layout = coalescedLayout(shape, any % shape.length, 8, { waveSize: 32, warps: 1 + more });
      expect([layout.coversTile, layout.size("lane"), layout.size("warp")]).toEqual([true, 32, 1 + more]);
    },
  );

  law("the text reads back", [swizzledLayouts], (layout) => {
    const parser = new Parser(layout.text, [{ ops: [], terms: { layout: Layout.parse } }], "<text>");
    expect(layout.equals(parser.attribute() as Layout)).toBe(true);
  });
});

describe("odd extents, against tables", () => {
  const table = (layout: Layout, input: (typeof threadInputs)[number]): string[] =>
    range(layout.shape[0]).map((row) =>
      range(layout.shape[1])
        .map((column) => layout.locate([row, column])[input])
        .join(""),
    );

  test("12 columns are three panels of 4, in registers", () => {
    const layout = blockedLayout([2, 12], { perThread: [1, 2], lanes: [2, 2], warps: [1, 1], order: [1, 0] });
    expect(layout.text).toBe("layout<[2, 12], register = [[0, 1], 3 * [0, 4]], lane = [[0, 2], [1, 0]]>");
    expect(table(layout, "lane")).toEqual(["001100110011", "223322332233"]);
    expect(table(layout, "register")).toEqual(["010123234545", "010123234545"]);
  });

  test("6 rows are three warps of 2", () => {
    const layout = blockedLayout([6, 2], { perThread: [1, 1], lanes: [1, 2], warps: [3, 1], order: [1, 0] });
    expect(table(layout, "warp")).toEqual(["00", "00", "11", "11", "22", "22"]);
    expect(table(layout, "register")).toEqual(["00", "11", "00", "11", "00", "11"]);
  });

  test("15 columns stack a digit of 5 on one of 3", () => {
    const layout = new Spread([1, 15]).along("warp", 1, 3).fill("register", [1]);
    expect(table(layout, "warp")).toEqual(["012012012012012"]);
    expect(table(layout, "register")).toEqual(["000111222333444"]);
  });

  test("three warps on 4 rows hold copies", () => {
    const layout = blockedLayout([4, 1], { perThread: [1, 1], lanes: [4, 1], warps: [3, 1], order: [1, 0] });
    expect(range(3).map((warp) => layout.apply({ warp, lane: 3 }))).toEqual(range(3).map(() => [3, 0]));
  });

  test("an odd digit below a binary one covers nothing", () => {
    const register = [
      { radix: 3, basis: [1] },
      { radix: 2, basis: [3] },
    ];
    expect(new Layout([6], { register }).coversTile).toBe(false);
  });
});

test("a slice that would move elements between threads has no layout", () => {
  const layout = blockedLayout([1, 16], { perThread: [1, 2], lanes: [1, 4], warps: [1, 1], order: [1, 0] });
  expect(slicedLayout(layout, [0, 8], [1, 8])?.text).toBe(
    "layout<[1, 8], register = [[0, 1]], lane = [[0, 2], [0, 4]]>",
  );
  expect(slicedLayout(layout, [0, 4], [1, 8])).toBeUndefined();
  expect(slicedLayout(layout, [0, 0], [1, 4])).toBeUndefined();
});
