/** The layout constructors and NVIDIA's fragments, against the bases that Triton 3.6 computes. */
import { existsSync, readFileSync } from "node:fs";
import {
  accumulatorLayout,
  blockedLayout,
  type Layout,
  operandLayout,
  sliceLayout,
  type WarpGrid,
} from "@dialect/gpu-layout";
import { describe, expect, test } from "vitest";
import { accumulatorFragment, aFragment, bFragment } from "./matrix.ts";

interface Entry {
  readonly kind: string;
  /** Triton's attribute, such as `#ttg.slice<{dim = 1, parent = #ttg.blocked<{…}>}>`. */
  readonly layout: string;
  readonly shape: readonly number[];
  readonly bases: Readonly<Record<"register" | "lane" | "warp" | "block", number[][]>>;
}

const source = new URL("../../../../../../shared/layouts/triton.json", import.meta.url);
const entries: readonly Entry[] = existsSync(source) ? JSON.parse(readFileSync(source, "utf8")) : [];

/** No field's name occurs twice in an attribute, however they nest. */
const field = (text: string, name: string): number[] =>
  (new RegExp(`${name} = (\\d+|\\[.*?\\])`).exec(text)?.[1].match(/\d+/g) ?? []).map(Number);

function layoutOf(text: string, shape: readonly number[]): Layout {
  if (text.startsWith("#ttg.slice")) {
    const [axis] = field(text, "dim");
    return sliceLayout(layoutOf(text.slice(text.indexOf("#", 1)), shape.toSpliced(axis, 0, 64)), axis);
  }
  const warps = field(text, "warpsPerCTA");
  if (text.startsWith("#ttg.blocked")) {
    const [perThread, lanes, order] = ["sizePerThread", "threadsPerWarp", "order"].map((name) => field(text, name));
    return blockedLayout(shape, { perThread, lanes, warps, order });
  }
  // Version 3 is wgmma, whose atom is a group of four warps.
  const group = field(text, "versionMajor")[0] === 3 ? 4 : 1;
  const grid: WarpGrid = { counts: [warps[0] / group, warps[1]], fastest: group === 4 ? 0 : 1 };
  if (text.startsWith("#ttg.nvidia_mma")) {
    return accumulatorLayout(shape, accumulatorFragment(field(text, "instrShape")[1], group), grid);
  }
  const [run] = field(text, "kWidth");
  const isLeft = field(text, "opIdx")[0] === 0;
  return operandLayout(shape, isLeft ? aFragment(run, group) : bFragment(run), grid, isLeft ? "a" : "b");
}

describe.skipIf(entries.length === 0)("the bases in ../shared/layouts/triton.json", () => {
  test.each(["blocked", "mma", "mma operand", "wgmma", "wgmma operand", "slice"])("of the kind %s", (kind) => {
    const cases = entries.filter((entry) => entry.kind === kind && !/CGALayout|amd_/.test(entry.layout));
    expect(cases.length).toBeGreaterThan(0);
    for (const { layout: text, shape, bases } of cases) {
      const layout = layoutOf(text, shape);
      const [register, lane, warp, block] = (["register", "lane", "warp", "block"] as const).map((input) =>
        layout.digits(input).map(({ basis }) => basis),
      );
      expect.soft({ register, lane, warp, block }, `${text} on [${shape}]`).toEqual(bases);
    }
  });
});
