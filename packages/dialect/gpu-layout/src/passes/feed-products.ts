/** A tile that is loaded only to be multiplied skips the registers: its load becomes a copy, which can be pipelined. */
import { applyPatterns, pattern, type Value } from "@core/ir";
import { isGlobal, Load, Window, windowOf } from "../block/memory.ts";
import { Dot, Permute } from "../block/tiles.ts";
import { tileType, WindowType } from "../block/types.ts";
import { copyToShared } from "../block/windows.ts";
import type { ProgramPass } from "./compilation.ts";

const isFactorOnly = (tile: Value): boolean =>
  [...tile.users].every((user) => user.is(Dot) && user.accumulator !== tile);

/** dot(load(w)) → copy(w, buffer); dot(buffer), also through a permutation, which the buffer's window takes on. */
const copyInsteadOfLoad = pattern(Load, (load, rewrite) => {
  const [user] = load.result.users;
  const permute = load.result.hasOneUse && user.is(Permute) ? user : undefined;
  const factor = permute?.result ?? load.result;
  if (!user || !isGlobal(load.window) || !isFactorOnly(factor)) return;
  const target = copyToShared(rewrite, load.window, load.fill);
  const { element, shape } = tileType(factor);
  const { base, origin, start, end, axes } = windowOf(target);
  const fields = { base, origin, start, end, axes: permute?.order ?? axes };
  factor.replaceUsesWith(rewrite.value(Window, fields, new WindowType(element, shape)));
  permute?.erase();
  load.erase();
});

export const feedProducts: ProgramPass = {
  name: "feed-products",
  run: (program) => applyPatterns(program, [copyInsteadOfLoad]),
};
