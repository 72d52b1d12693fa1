import { test } from "vitest";
import { expectRewrite, window } from "./rewrite.ts";

const tile = "tile<256xf32>";
/** Each of two warps' threads holds four neighbours, which are 16 bytes. */
const vectors =
  "tile<256xf32, layout<[256], register = [[1], [2]], lane = [[4], [8], [16], [32], [64]], warp = [[128]]>>";
/** Neighbours lie in neighbouring lanes. */
const singles =
  "tile<256xf32, layout<[256], register = [[64], [128]], lane = [[1], [2], [4], [8], [16]], warp = [[32]]>>";

const negation = (type: string, from: string, to: string): string =>
  `%from = ${window("%x", from)}
   %tile = block.load %from : ${type}
   %negated = arith.neg %tile : ${type}
   %to = ${window("%y", to)}
   block.store %negated, %to`;

test.each([
  ["aligned accesses move vectors of 16 bytes", "%c0", "%c0", vectors],
  ["accesses from an odd element coalesce by single elements", "%c1", "%c1", singles],
  ["of two accesses, the one with the longer vectors is the anchor", "%c1", "%c0", vectors],
])("%s", (_, from, to, type) => {
  expectRewrite("assign-layouts", negation(tile, from, to), negation(type, from, to));
});

test("a stated layout propagates both ways, and outranks the accesses", () => {
  expectRewrite(
    "assign-layouts",
    `%part = ${window("%y")}
     %tile = block.load %part : ${tile}
     %stated = block.convert_layout %tile : ${singles}
     block.store %stated, %part`,

    `%part = ${window("%y")}
     %tile = block.load %part : ${singles}
     %stated = block.convert_layout %tile {stated = true} : ${singles}
     block.store %stated, %part`,
  );
});

test("a tile made from an iota is computed again in each layout, and never converted", () => {
  expectRewrite(
    "assign-layouts",
    `%positions = block.iota {axis = 0} : tile<256xi32>
     %ramp = arith.cast %positions {to = f32} : ${tile}
     %aligned = ${window("%y")}
     block.store %ramp, %aligned
     %odd = ${window("%y", "%c257")}
     block.store %ramp, %odd`,

    `%aligned = ${window("%y")}
     %positions = block.iota {axis = 0} : ${vectors.replace("f32", "i32")}
     %ramp = arith.cast %positions {to = f32} : ${vectors}
     block.store %ramp, %aligned
     %odd = ${window("%y", "%c257")}
     %again = block.iota {axis = 0} : ${singles.replace("f32", "i32")}
     %other = arith.cast %again {to = f32} : ${singles}
     block.store %other, %odd`,
  );
});

test("a product is the anchor, and an operand that it wants in two layouts is converted", () => {
  // The fragments of mma.m16n8k16 in the PTX manual. B and the accumulator are two such, side by side.
  const byRows =
    "layout<[16, 16], register = [[0, 1], [8, 0], [0, 8]], lane = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]]>";
  const byColumns =
    "layout<[16, 16], register = [[1, 0], [8, 0], [0, 8]], lane = [[2, 0], [4, 0], [0, 1], [0, 2], [0, 4]]>";
  const whole = "[%c0, %c0], [%c0, %c0], [%c16, %c16] {axes = [0, 1]}";
  expectRewrite(
    "assign-layouts",
    `%from = block.window %a, ${whole} : window<16x16xf16>
     %to = block.window %c, ${whole} : window<16x16xf32>
     %factor = block.load %from : tile<16x16xf16>
     %old = block.load %to : tile<16x16xf32>
     %sum = block.dot %factor, %factor, %old {instruction = "mma.sync"} : tile<16x16xf32>
     block.store %sum, %to`,

    `%from = block.window %a, ${whole} : window<16x16xf16>
     %to = block.window %c, ${whole} : window<16x16xf32>
     %factor = block.load %from : tile<16x16xf16, ${byRows}>
     %old = block.load %to : tile<16x16xf32, ${byRows}>
     %right = block.convert_layout %factor : tile<16x16xf16, ${byColumns}>
     %sum = block.dot %factor, %right, %old {instruction = "mma.sync", width = 8} : tile<16x16xf32, ${byRows}>
     block.store %sum, %to`,
    { warps: 1 },
  );
});
