import { f32 } from "@core/ir";
import { expect, test } from "vitest";
import { TileType } from "./types.ts";

test("no lowering can make a tile of a fraction of a row", () => {
  expect(() => new TileType(f32, [1.5, 1100])).toThrow("a tile's extents are whole, unlike 1.5×1100");
});
