/** A tile that is loaded only to be multiplied skips the registers: its load becomes a copy, which can be pipelined. */
import { applyPatterns, Builder, pattern, type Value } from "@core/ir";
import { Gather, isGlobal, Load, Window, windowOf } from "../../ir/block/memory.ts";
import { Dot, Permute, takesAsFactor } from "../../ir/block/tiles.ts";
import { tileType, WindowType } from "../../ir/block/types.ts";
import { copyToShared, throughShared } from "../../ir/block/windows.ts";
import type { ProgramPass } from "../../target/compilation.ts";

const isFactorOnly = (tile: Value): boolean => [...tile.users].every((user) => takesAsFactor(user, tile));

/** Has the products read `tile` from the buffer that `stage` fills, also through a permutation, which the window takes on. */
function feedFromShared(tile: Value, stage: (builder: Builder) => Value): void {
  const [user] = tile.users;
  const permute = tile.hasOneUse && user.is(Permute) ? user : undefined;
  const factor = permute?.result ?? tile;
  if (factor.users.size === 0 || !isFactorOnly(factor)) return;
  const builder = Builder.afterDefinition(tile);
  const { element, shape } = tileType(factor);
  const { base, origin, start, end, axes } = windowOf(stage(builder));
  const fields = { base, origin, start, end, axes: permute?.order ?? axes };
  factor.replaceUsesWith(builder.value(Window, fields, new WindowType(element, shape)), (op) => op.is(Dot));
  permute?.erase();
}

/** dot(load(w)) → copy(w, buffer); dot(buffer) */
const copyInsteadOfLoad = pattern(Load, (load) => {
  if (!isGlobal(load.window)) return;
  feedFromShared(load.result, (builder) => copyToShared(builder, load.window, load.fill));
  if (load.result.users.size === 0) load.erase();
});

/** dot(gather) → store(gather, buffer); dot(buffer). In the product's own layout, pointers would not move whole vectors. */
const stagePointerLoad = pattern(Gather, ({ flat, result }) => {
  if (flat) feedFromShared(result, (builder) => throughShared(builder, result));
});

export const feedProducts: ProgramPass = {
  name: "feed-products",
  run: (program) => applyPatterns(program, [copyInsteadOfLoad, stagePointerLoad]),
};
