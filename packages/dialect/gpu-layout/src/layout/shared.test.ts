import { f16, f32, f64, i8 } from "@core/ir";
import fc from "fast-check";
import { expect, test } from "vitest";
import { product, range } from "./extent.ts";
import { type OffsetMap, offsetMap, panelLayout, panelsOf, swizzleWidths, widestSwizzle } from "./shared.ts";
import { Spread } from "./spread.ts";

const seeded = { seed: 1, numRuns: 150 };

const buffers = fc
  .record({
    shape: fc.array(fc.constantFrom(1, 3, 8, 16, 24, 32, 64, 80, 96), { minLength: 1, maxLength: 3 }),
    element: fc.constantFrom(i8, f16, f32, f64),
    order: fc.shuffledSubarray([0, 1, 2], { minLength: 3 }),
    narrowing: fc.nat(3),
  })
  .filter(({ shape }) => product(shape) <= 4096)
  .map(({ shape, element, order: ofThree, narrowing }) => {
    const order = ofThree.filter((axis) => axis < shape.length);
    const widest = widestSwizzle(shape, order, shape[order[0]], element);
    const swizzleBytes = swizzleWidths.filter((width) => width <= widest)[narrowing] ?? 0;
    return { element, panels: { order, swizzleBytes }, layout: panelLayout(shape, element, { order, swizzleBytes }) };
  });

test("each offset holds one element, and each element has one offset", () => {
  const property = fc.property(buffers, ({ layout }) => {
    expect([layout.coversTile, layout.size("offset")]).toEqual([true, product(layout.shape)]);
  });
  fc.assert(property, seeded);
});

test("panelsOf finds panels that give the layout again, and the very ones where every axis shows", () => {
  const property = fc.property(buffers, ({ layout, element, panels }) => {
    const found = panelsOf(layout, element);
    expect(found && panelLayout(layout.shape, element, found).text).toBe(layout.text);
    if (!layout.shape.includes(1)) expect(found).toEqual(panels);
  });
  fc.assert(property, seeded);
});

/** As generated code computes it: by XOR in the swizzled bits, and by addition in the others. */
function offsetBy({ swizzled, axes }: OffsetMap, coordinates: readonly number[]): number {
  const terms = axes.flatMap(({ period, stride, low }, axis) => [
    Math.floor(coordinates[axis] / period) * stride,
    ...low.filter((_, bit) => coordinates[axis] & (1 << bit)),
  ]);
  const mixed = terms.reduce((bits, term) => bits ^ (term & swizzled), 0);
  return terms.reduce((sum, term) => sum + (term & ~swizzled), mixed);
}

test("an offset map's arithmetic undoes the layout", () => {
  const property = fc.property(buffers, ({ layout }) => {
    const map = offsetMap(layout);
    const isWrong = (offset: number): boolean => {
      const element = layout.apply({ offset });
      return offsetBy(map, element) !== offset || map.of(element) !== offset;
    };
    expect(range(layout.size("offset")).filter(isWrong)).toEqual([]);
  });
  fc.assert(property, seeded);
});

test.each([
  [128, ["01234567", "10325476", "23016745", "32107654", "45670123", "54761032", "67452301", "76543210"]],
  [64, ["0123", "0123", "1032", "1032", "2301", "2301", "3210", "3210"]],
  [32, ["01", "01", "01", "01", "10", "10", "10", "10"]],
] as const)("the pieces of each row, with a swizzle of %i bytes", (swizzleBytes, rows) => {
  const width = swizzleBytes / 2;
  const layout = panelLayout([8, width], f16, { order: [1, 0], swizzleBytes });
  const piecesOf = (row: number): number[] =>
    range(width, 8).map((at) => layout.apply({ offset: row * width + at })[1] / 8);
  expect(range(8).map((row) => piecesOf(row).join(""))).toEqual(rows);
});

test("80 columns of f16 are five panels of 16", () => {
  const order = [1, 0];
  const swizzleBytes = widestSwizzle([24, 80], order, 80, f16);
  const layout = panelLayout([24, 80], f16, { order, swizzleBytes });
  expect(swizzleBytes).toBe(32);
  expect(range(80, 16).map((column) => layout.locate([0, column]).offset)).toEqual([0, 384, 768, 1152, 1536]);
});

test("a layout of square blocks is not made of panels", () => {
  const blocks = new Spread([16, 16]).along("offset", 1, 4).along("offset", 0, 4).fill("offset", [1, 0]);
  expect(panelsOf(blocks, f16)).toBeUndefined();
});
