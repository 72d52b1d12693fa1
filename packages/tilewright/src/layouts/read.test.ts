import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { basesOf } from "../cli/commands/show-layout.ts";
import { readLayout } from "./read.ts";

interface Entry {
  readonly layout: string;
  readonly shape: readonly number[];
  readonly bases: unknown;
}

const source = new URL("../../../../../shared/layouts/triton.json", import.meta.url);

test.skipIf(!existsSync(source))("every case of ../shared/layouts/triton.json has the bases that Triton gives", () => {
  const entries: readonly Entry[] = JSON.parse(readFileSync(source, "utf8"));
  expect(entries).toHaveLength(235);
  for (const { layout, shape, bases } of entries)
    expect
      .soft(JSON.stringify(basesOf(readLayout(layout, shape))), `${layout} on ${shape}`)
      .toBe(JSON.stringify(bases));
});

const mma = "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 1], instrShape = [16, 8]}>";
const blocked = "#ttg.blocked<{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>";
const operandOf = (parent: string): string => `#ttg.dot_op<{opIdx = 0, parent = ${parent}, kWidth = 2}>`;

test("lines of a dump may be named, and use the names before them", () => {
  const pasted = readLayout(`#mma = ${mma}\n#left = ${operandOf("#mma")}\n`, [32, 16]);
  expect(pasted.text).toBe(
    "layout<[32, 16], register = [[0, 1], [8, 0], [0, 8]], lane = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warp = [[16, 0]]>",
  );
  expect(readLayout(pasted.text).equals(pasted)).toBe(true);
});

test("an attribute extends to a tile that is no power of two", () => {
  expect(readLayout(blocked, [192]).digits("register").at(-1)).toEqual({ radix: 3, basis: [64] });
});

test.each<[text: string, shape: number[] | undefined, cause: string]>([
  ["", [4], "expected layout<…>"],
  [blocked, undefined, "does not say the shape"],
  [blocked, [8, 8], "sizePerThread: expected an entry for each of the tile's 2 axes"],
  [blocked.replace("[2]", "[3]"), [64], "sizePerThread: expected a power of two"],
  [blocked.replace("[0]", "[1]"), [64], "order: expected each axis once"],
  [blocked.replace("order", "colour = 1, order"), [64], '"colour"'],
  [blocked.slice(0, -1), [64], 'expected ">"'],
  [`${blocked} more`, [64], "expected the end"],
  [mma, [64], "has 2 axes, and its tile has 1"],
  [mma.replace("Major = 2", "Major = 3"), [64, 64], "needs four warps"],
  [operandOf("#mma"), [64, 64], "#mma is not defined"],
  [operandOf(blocked), [64, 64], "needs a matrix instruction as its parent"],
  ["#ttg.swizzled_shared<{vec = 8}>", [64], "#ttg.swizzled_shared cannot be read"],
  ["layout<[4], lane = [[1], [2]]>", [8], "of a 4 tile, not of 8"],
  ["layout<[4], lane = [[1], [1]]>", undefined, "does not cover its 4 tile"],
  ["layout<[0]>", undefined, "extents of at least 1"],
  [mma, [65536, 65536], "more than 2³⁰"],
])("%s on %j is refused: %s", (text, shape, cause) => {
  expect(() => readLayout(text, shape)).toThrow(cause);
});
