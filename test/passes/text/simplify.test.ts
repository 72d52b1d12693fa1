import { test } from "vitest";
import { expectNoChange, expectRewrite, window } from "./rewrite.ts";

const tile = "tile<256xf32>";

test("the stride of a unit axis is 1, and a product with it goes", () => {
  expectRewrite(
    "simplify",
    `%stride = block.stride %y {axis = 0} : index
     %at = arith.mul %n, %stride : index
     %ones = arith.splat %c1_f32 : ${tile}
     %to = ${window("%y", "%at")}
     block.store %ones, %to`,

    `%ones = arith.splat %c1_f32 : ${tile}
     %to = ${window("%y", "%n")}
     block.store %ones, %to`,
  );
});

test("a broadcast of a splat is a splat", () => {
  expectRewrite(
    "simplify",
    `%one = arith.splat %c1_f32 : tile<1xf32>
     %ones = block.broadcast %one : ${tile}
     %to = ${window("%y")}
     block.store %ones, %to`,

    `%ones = arith.splat %c1_f32 : ${tile}
     %to = ${window("%y")}
     block.store %ones, %to`,
  );
});

const square = "block.window %c, [%c0, %c0], [%c0, %c0], [%c16, %c16] {axes = [0, 1]} : window<16x16xf32>";

test("two transposes cancel", () => {
  expectRewrite(
    "simplify",
    `%whole = ${square}
     %tile = block.load %whole : tile<16x16xf32>
     %once = block.permute %tile {order = [1, 0]} : tile<16x16xf32>
     %twice = block.permute %once {order = [1, 0]} : tile<16x16xf32>
     block.store %twice, %whole`,

    `%whole = ${square}
     %tile = block.load %whole : tile<16x16xf32>
     block.store %tile, %whole`,
  );
});

test("one transpose stays, though it keeps a square's type", () => {
  expectNoChange(
    "simplify",
    `%whole = ${square}
     %tile = block.load %whole : tile<16x16xf32>
     %once = block.permute %tile {order = [1, 0]} : tile<16x16xf32>
     block.store %once, %whole`,
  );
});

test("a counter's range decides a minimum", () => {
  expectRewrite(
    "simplify",
    `%ones = arith.splat %c1_f32 : ${tile}
     flow.for %c0, %c4, %c1 do (%k: index) {
       %at = arith.min %k, %c8 : index
       %to = ${window("%y", "%at")}
       block.store %ones, %to
       flow.yield
     }`,

    `%ones = arith.splat %c1_f32 : ${tile}
     flow.for %c0, %c4, %c1 do (%k: index) {
       %to = ${window("%y", "%k")}
       block.store %ones, %to
       flow.yield
     }`,
  );
});

test("scalars and windows leave a loop, and a tile stays, since it would hold its registers throughout", () => {
  expectRewrite(
    "simplify",
    `flow.for %c0, %n, %c1 do (%k: index) {
       %at = arith.mul %n, %c4 : index
       %to = ${window("%y", "%at")}
       %ones = arith.splat %c1_f32 : ${tile}
       block.store %ones, %to
       flow.yield
     }`,

    `%at = arith.mul %n, %c4 : index
     %to = ${window("%y", "%at")}
     flow.for %c0, %n, %c1 do (%k: index) {
       %ones = arith.splat %c1_f32 : ${tile}
       block.store %ones, %to
       flow.yield
     }`,
  );
});

test("a load is not merged with an earlier one across a store", () => {
  expectNoChange(
    "simplify",
    `%part = ${window("%y")}
     %old = block.load %part : ${tile}
     %negated = arith.neg %old : ${tile}
     block.store %negated, %part
     %new = block.load %part : ${tile}
     %difference = arith.sub %new, %old : ${tile}
     block.store %difference, %part`,
  );
});
