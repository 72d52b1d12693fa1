/** plan-channels, prefetch, launch-grids and specialise-warps: which copies run ahead, and how. */
import { block, schedule } from "@dialect/gpu-layout";
import { f16, f32, i32, T, type Traced, type View } from "tilewright";
import { describe, expect, test } from "vitest";
import { hopper, lowered, notesIn, outline, type Scope, type Setting, square } from "./lowered.ts";

type Sum = ReturnType<typeof T.fragment<typeof f32>>;
type Step = (scope: Scope & { k: Traced; sum: Sum; buffer: Scope["x"]; page: Traced }) => void;

/** One pipelined loop for each step, all adding to one sum. */
const loops =
  (stages: number, ...steps: readonly Step[]) =>
  (scope: Scope) => {
    const [sum, buffer] = [T.fragment(f32, square, 0), T.shared(f16, square)];
    const page = T.fragment(i32, [], 0);
    for (const step of steps) {
      for (const k of T.pipelined(scope.n, { stages })) {
        step({ ...scope, k, sum, buffer, page });
        page.set(page.add(scope.pages.at(k)));
      }
    }
    T.copy(sum, scope.out.tile([scope.point, 0], square));
  };

const addTile: Step = ({ x, k, sum }) => sum.set(sum.add(T.shared(x.tile([k, 0], square))));

describe.each([{ target: "sm_80" }, hopper])("on $target, a copy is not pipelined, since", (setting) => {
  test.each<[string, Step]>([
    [
      "it fills only a part of the buffer",
      ({ x, k, sum, buffer }) => {
        T.copy(x.tile([k, 0], [32, 64]), buffer.tile([0, 0], [32, 64]));
        sum.set(sum.add(buffer));
      },
    ],
    [
      "something else writes the buffer too",
      ({ x, k, sum, buffer }) => {
        T.copy(x.tile([k, 0], square), buffer);
        buffer.at(0).set(1);
        sum.set(sum.add(buffer));
      },
    ],
    [
      "the buffer is read before it, or after its iteration",
      ({ x, k, sum, buffer }) => {
        sum.set(sum.add(buffer));
        T.copy(x.tile([k, 0], square), buffer);
      },
    ],
    ["this kernel also writes its tensor", ({ out, k, sum }) => sum.set(sum.add(T.shared(out.tile([k, 0], square))))],
    [
      "where it reads, or whether it runs, is not known ahead",
      (scope) => addTile({ ...scope, k: scope.sum.max(0).max(1).item().to(i32) }),
    ],
  ])("%s", (reason, step) => {
    const program = lowered("schedule", loops(2, step), setting);
    expect(notesIn(program)).toContain(`is not pipelined, since ${reason}`);
    expect(program.findAll(schedule.Channel)).toEqual([]);
  });
});

describe("the engine of a copy", () => {
  const engines = (step: Step, setting: Setting) => [
    ...new Set(
      lowered("schedule", loops(2, step), setting)
        .findAll(schedule.CopyAsync)
        .map(({ engine }) => engine),
    ),
  ];

  test.each<[string, Step, string[], string[]]>([
    ["at the loop's counter", addTile, ["threads"], ["bulk"]],
    [
      "at a page number from memory",
      (scope) => addTile({ ...scope, k: scope.pages.at(scope.k) }),
      ["threads"],
      ["bulk"],
    ],
    ["at a carried position", (scope) => addTile({ ...scope, k: scope.page }), [], ["bulk"]],
    ["under a branch", (scope) => T.if(scope.k.ne(1), () => addTile(scope)), [], ["bulk"]],
    [
      "with an edge of its own",
      (scope) => addTile({ ...scope, x: scope.x.slice(0, 0, 100) }),
      ["threads"],
      ["threads"],
    ],
    [
      "with a fill",
      ({ x, k, sum }) => sum.set(sum.add(T.shared(x.tile([k, 0], square), { fill: 1 }))),
      ["plain"],
      ["plain"],
    ],
  ])("%s", (_, step, onAmpere, onHopper) => {
    expect(engines(step, {})).toEqual(onAmpere);
    expect(engines(step, hopper)).toEqual(onHopper);
  });
});

describe.each([{ target: "sm_80" }, hopper])("on $target, a gather into shared memory", (setting) => {
  /** Rows in a scrambled order, and columns that are neighbours. */
  const scrambled = (from: View, k: Traced, step = 1) =>
    from.at(T.iota([64, 1], 0).mul(5).add(k).rem(256), T.iota([1, 64], 1).mul(step));
  const steps = (source: (scope: Parameters<Step>[0]) => Traced) => {
    const step: Step = (scope) => scope.sum.set(scope.sum.add(T.shared(source(scope))));
    return outline(lowered("schedule", loops(2, step), setting), /gather|wait/);
  };

  test("runs ahead", () => {
    expect(steps(({ fixed, k }) => scrambled(fixed, k))).toBe("if { gather_async } for { wait if { gather_async } }");
  });

  test.each<[string, Parameters<typeof steps>[0]]>([
    ["its elements are not neighbours", ({ fixed, k }) => scrambled(fixed, k, 2)],
    ["it has a fill", ({ fixed, k }) => scrambled(fixed, k).load({ fill: 1 })],
    ["the kernel writes its tensor", ({ out, k }) => scrambled(out, k)],
    ["its rows are not known ahead", ({ fixed, page }) => scrambled(fixed, page)],
  ])("stays in place if %s", (_, source) => expect(steps(source)).toBe("for { gather }"));
});

describe("sibling loops", () => {
  const rings = (second: Step) => lowered("schedule", loops(2, addTile, second), hopper).findAll(schedule.Ring).length;

  test("take turns on one ring if they fill it alike", () => {
    expect(rings((scope) => addTile({ ...scope, x: scope.y }))).toBe(1);
  });

  test("have one each if not", () => {
    expect(rings(({ fixed, k, sum }) => sum.set(sum.add(T.shared(fixed.tile([k, 0], square)))))).toBe(2);
  });
});

test.each([
  [1, "for { barrier cp_async cp_async_commit cp_async_wait(0) barrier }"],
  [2, "if { cp_async } cp_async_commit for { cp_async_wait(0) barrier if { cp_async } cp_async_commit }"],
  [4, "for { if { cp_async } cp_async_commit } for { cp_async_wait(2) barrier if { cp_async } cp_async_commit }"],
])("on sm_80, with %i stages: %s", (stages, expected) => {
  const steps = outline(lowered("thread", loops(stages, addTile)), /cp_async|barrier/);
  expect(steps.replace(/(cp_async )+/g, "cp_async ")).toBe(expected);
});

test("on sm_90a, each role keeps its own side of the channel, and no barrier is needed", () => {
  const roles = lowered("schedule", loops(2, addTile), hopper).findAll(block.Role);
  expect(roles.map((role) => outline(role, /acquire|copy|commit|wait|release|barrier|store/))).toEqual([
    "for { acquire copy_async commit }",
    "for { wait release } store",
  ]);
});

test("a persistent grid loops over its points, with the ring outside", () => {
  const program = lowered("schedule", loops(2, addTile), { ...hopper, persistent: true });
  expect(outline(program, /ring|acquire|wait/)).toBe("ring for { for { acquire } } for { for { wait } }");
});

test.each([
  [{ wide: true }, "bulk"],
  [{ wide: true, long: true }, "threads"],
])("a row that may be anywhere, in a tensor that is %j, takes %s copies", (facts, engine) => {
  const far: Step = ({ x, k, n, sum }) => sum.set(sum.add(T.shared(x.tileAt([k.mul(n), 0], square))));
  const copies = lowered("schedule", loops(2, far), { ...hopper, facts }).findAll(schedule.CopyAsync);
  expect(copies.map((copy) => copy.engine)).toEqual([engine]);
});
