/** analyse-windows, pad-extents, narrow-indices and widen-arithmetic: what one load or store becomes. */
import { arith, elementOf, flow } from "@core/ir";
import { block, thread } from "@dialect/gpu-layout";
import { f32, index, T } from "tilewright";
import { describe, expect, test } from "vitest";
import { lowered, outline, type Scope, type Setting, square } from "./lowered.ts";

type Read = (scope: Scope) => Scope["x"] | Scope["fixed"];

const loadsOf = (read: Read, setting?: Setting) =>
  lowered("thread", (scope) => T.copy(read(scope), scope.out.tile([0, 0], square)), setting).findAll(thread.LoadGlobal);

describe("masks", () => {
  test.each<[string, Read, boolean]>([
    ["go where every point's tile lies inside", ({ fixed, point }) => fixed.tile([point, 0], square), false],
    [
      "stay where the last point's tile is past the end",
      ({ fixed, point }) => fixed.tile([point.add(1), 0], square),
      true,
    ],
    [
      "stay where the first point's is before the start",
      ({ fixed, point }) => fixed.tile([point.sub(1), 0], square),
      true,
    ],
    ["stay where the size is not known", ({ x }) => x.tile([0, 0], square), true],
  ])("%s", (_, read, isMasked) => {
    expect(new Set(loadsOf(read).map(({ mask }) => mask !== undefined))).toEqual(new Set([isMasked]));
  });
});

describe("a load takes", () => {
  test.each<[string, Read, Setting, number]>([
    ["16 bytes of an aligned tensor", ({ x }) => x.tile([0, 0], square), {}, 16],
    ["16 bytes of a transposed one", ({ x }) => x.transposed.tile([0, 0], square), {}, 16],
    ["no more than the tensor's alignment", ({ x }) => x.tile([0, 0], square), { facts: { alignment: 4 } }, 4],
    ["no more than the origin's", ({ x, point }) => x.tileAt([0, point.mul(4)], square), {}, 8],
    ["no more than an edge's", ({ x }) => x.slice(1, 0, 33).tile([0, 0], square), {}, 2],
  ])("%s", (_, read, setting, bytes) => {
    expect(new Set(loadsOf(read, setting).map(({ result }) => thread.bytesOf(result.type)))).toEqual(new Set([bytes]));
  });
});

test.each([
  [undefined, 32],
  [2, 4],
])("on sm_90a with %s stages stated, a product's unaligned rows are stored by %i lanes each", (stages, lanes) => {
  const body = ({ x, y, n, out }: Scope) => {
    const sum = T.fragment(f32, square, 0);
    for (const k of T.pipelined(n, { stages }))
      sum.set(T.gemm(T.shared(x.tile([0, k], square)), T.shared(y.tile([k, 0], square)), { add: sum }));
    T.copy(sum, out.tileAt([0, 1], square));
  };
  const store = lowered("layout", body, { target: "sm_90a" }).findAll(block.Store).at(-1);
  const digits = store && block.layoutOf(store.value).digits("lane");
  expect(digits?.filter(({ basis }) => basis[1] > 0)).toHaveLength(Math.log2(lanes));
});

test("a gather that repeats each element 32 times loads it once, though a thread's share of the run lies apart", () => {
  const body = ({ x, y, fixed, out }: Scope) => {
    const scales = fixed.at(T.iota([64, 1], 0), T.iota([64]).div(32));
    out.tile([0, 0], square).set(T.gemm(x.tile([0, 0], square), y.tile([0, 0], square)).mul(scales));
  };
  const loads = lowered("thread", body, { target: "sm_90a", warps: 4 }).findAll(thread.LoadGlobal);
  // A thread has parts of two rows, and each row has two runs.
  expect(loads.filter(({ result }) => elementOf(result.type) === f32)).toHaveLength(4);
});

describe("indices", () => {
  test.each([
    [false, "i32"],
    [true, "i64"],
  ])("offsets into a tensor with wide = %s are %s", (wide, type) => {
    const loads = loadsOf(({ x, point }) => x.tile([point, 0], square), { facts: { wide } });
    expect(new Set(loads.map(({ offset }) => elementOf(offset.type).name))).toEqual(new Set([type]));
  });

  test.each([
    [2 ** 31 - 2, 1, "i32"],
    [2 ** 31 - 2, 4, "i64"],
    [2 ** 32, 1, "i64"],
  ])("a loop to %i by %i counts in %s", (end, step, type) => {
    const program = lowered("thread", ({ out }) => {
      for (const k of T.serial(T.constant(index, end), { step })) out.at(0, 0).set(k);
    });
    expect(program.findAll(flow.For).map(({ lower }) => elementOf(lower.type).name)).toEqual([type]);
  });
});

describe("padding", () => {
  const rowSums = (length: number) =>
    lowered("layout", ({ fixed, out }) => T.copy(fixed.tile([0, 0], [4, length]).sum(1), out.tile([0, 0], [4, 1])));
  const loadedShape = (program: block.ProgramOp) => block.tileType(program.findAll(block.Load)[0].result).shape;

  test("leaves an extent with a small odd factor", () => {
    expect(loadedShape(rowSums(80))).toEqual([4, 80]);
    expect(rowSums(80).findAll(arith.Select)).toEqual([]);
  });

  test("grows any other, and keeps what it adds out of memory and out of a sum", () => {
    const program = rowSums(197);
    expect(loadedShape(program)).toEqual([4, 208]);
    expect(block.windowOf(program.findAll(block.Load)[0].window).access?.checkEnd).toEqual([1]);
    expect(outline(program, /^(select|unzip)$/)).toMatch(/^select unzip/);
  });
});

test("a quotient of f16 is made in f32, and rounded after", () => {
  const program = lowered("layout", ({ x, y, out }) => {
    T.copy(x.tile([0, 0], square).div(y.tile([0, 0], square)), out.tile([0, 0], square));
  });
  const [quotient] = program.findAll(arith.Div).filter(({ result }) => block.isTile(result));
  expect(elementOf(quotient.result.type)).toBe(f32);
  expect([...quotient.result.users].map((user) => user.is(arith.Cast) && user.to.name)).toEqual(["f16"]);
});
