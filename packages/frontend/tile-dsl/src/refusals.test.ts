/** Each program here is refused, and the refusal must point at the line that ends in `// here`. */
import { readFileSync } from "node:fs";
import { bool, f16, f32, i32, Refusal, u4, u32 } from "@core/ir";
import type { Tile, Traced, View } from "@frontend/tracer";
import { describe, expect, test } from "vitest";
import { kernel, T } from "./language.ts";

const target = {
  name: "test",
  waveSize: 32,
  multiprocessors: 1,
  sharedBytes: 65536,
  largestCluster: 1,
  hasAsyncTensorCores: false,
  hasCopyEngine: false,
};

interface Given {
  /** f32[8, 8] */
  readonly x: View;
  /** f32[8, 8] */
  readonly out: View;
  /** bool[N] */
  readonly flags: View;
  readonly N: Tile;
}

function trace(body: (given: Given) => void): void {
  const parameters = { x: T.input(f32, [8, 8]), flags: T.input(bool, ["N"]), out: T.output(f32, [8, 8]) };
  kernel("refused", parameters, (views, { N }) => body({ ...views, N })).program(target);
}

const inBlock = (body: (given: Given) => void) => (): void =>
  trace((given) => {
    for (const _ of T.grid([1])) body(given);
  });

function expectRefusal(cause: RegExp, run: () => unknown): void {
  let refusal: unknown;
  try {
    run();
  } catch (error) {
    refusal = error;
  }
  if (!(refusal instanceof Refusal)) throw refusal ?? new Error("nothing was refused");
  expect([refusal.reason, ...refusal.notes].join("\n")).toMatch(cause);
  const { file = "", line = 0 } = refusal.location ?? {};
  expect(readFileSync(file, "utf8").split("\n")[line - 1]).toMatch(/\/\/ here$/);
}

const refuses = (name: string, cause: RegExp, body: (given: Given) => void): void =>
  test(name, () => expectRefusal(cause, inBlock(body)));

describe("the traps of tracing", () => {
  refuses("a predicate that only a built-in tests", /predicate is never used.*T\.if/s, ({ out, N }) => {
    if ([N.gt(0)].some(Boolean)) out.set(1); // here
  });
  refuses("JavaScript's if on an element", /if takes a traced value as true/, ({ out, flags }) => {
    if (flags.at(0)) out.set(1); // here
  });
  refuses("arithmetic whose result is dropped", /tile is never used.*sum\.set/s, ({ x, out }) => {
    const sum = T.fragment(x);
    sum.add(1); // here
    out.set(sum);
  });
  refuses("an operator", /a\.mul\(b\) for a \* b/, ({ x, out, N }) => {
    out.set(x.at(Number(N) * 64, 0)); // here
  });
  refuses("a traced value in a JavaScript variable", /next iteration.*T\.fragment/s, ({ x, out, N }) => {
    let p = N;
    for (const _ of T.serial(4)) {
      out.at(p).set(x.at(0)); // here
      p = p.add(1);
    }
  });
  refuses("a JavaScript counter", /differs from one iteration to the next/, ({ out }) => {
    let row = 0;
    for (const _ of T.pipelined(4)) {
      out.at(row++).set(1); // here
    }
  });
  refuses("a JavaScript counter that is read after its loop", /differs from one iteration/, ({ out }) => {
    let count = 0;
    for (const _ of T.serial(4)) count++;
    out.set(count); // here
  });
  refuses("a first iteration that does more", /differs from one iteration/, ({ out }) => {
    let isFirst = true;
    for (const _ of T.serial(4)) {
      if (isFirst) out.set(0); // here
      isFirst = false;
    }
  });
  refuses("break", /break and return cannot leave this loop/, () => {
    for (const _ of T.serial(4)) break; // here
  });
  refuses("return", /break and return cannot leave this loop/, () => {
    for (const _ of T.parallel([4])) return; // here
  });
  refuses("a while loop given a value", /T.while takes a function/, ({ out, N }) => {
    // @ts-expect-error: plain JavaScript can make this mistake
    for (const i of T.while(N.gt(0))) out.set(i); // here
  });
  refuses("a while loop on a JavaScript bool", /a traced bool, not a JavaScript one/, ({ out }) => {
    // @ts-expect-error: plain JavaScript can make this mistake
    for (const i of T.while(() => true)) out.set(i); // here
  });
  refuses("a while loop on a tile", /takes one bool, not a tile/, ({ x, out }) => {
    for (const i of T.while(() => x.gt(0))) out.set(i); // here
  });
  refuses("a while loop on a condition from before it", /never changes/, ({ out, N }) => {
    const isPositive = N.gt(0);
    for (const i of T.while(() => isPositive)) out.set(i); // here
  });
  refuses("a JavaScript counter in a while loop's condition", /differs from one iteration/, ({ out, N }) => {
    let count = 0;
    for (const i of T.while(() => N.gt(count++))) out.set(i); // here
  });
  refuses("a while loop that polls with a read", /waits for memory.*atomicAdd/s, ({ out }) => {
    for (const _ of T.while(() => out.at(0, 0).eq(0))); // here
    out.set(1);
  });
  refuses("one that also counts its tries", /waits for memory/, ({ x, out }) => {
    for (const i of T.while(() => x.at(0, 0).eq(0))) out.set(i); // here
  });
  refuses("one that gives up after a time", /waits for memory/, ({ out }) => {
    const tries = T.fragment(i32, []);
    for (const _ of T.while(() => out.at(0, 0).eq(0).and(tries.lt(100)))) tries.set(tries.add(1)); // here
    out.set(1);
  });
  refuses("a value after its loop", /outside the loop that made it/, ({ x, out }) => {
    let last: Traced = x;
    for (const k of T.serial(4)) last = k;
    out.set(last); // here
  });
  refuses("a value after its branch", /outside the branch that made it/, ({ x, out, N }) => {
    let chosen: Traced = x;
    T.if(N.gt(0), () => {
      chosen = x.neg();
    });
    out.set(chosen); // here
  });

  test("a value in another grid", () => {
    const body = ({ x, out }: Given): void => {
      let kept: Traced = x;
      for (const _ of T.grid([1])) kept = T.shared(x);
      for (const _ of T.grid([1])) out.set(kept); // here
    };
    expectRefusal(/T\.scratch/, () => trace(body));
  });

  test("a value after its trace, and in another", () => {
    const leaked: Tile[] = [];
    trace(({ N }) => void leaked.push(N));
    expectRefusal(/only in a kernel's body/, () => leaked[0].add(1)); // here
    const body = inBlock(({ out }) => out.set(leaked[0])); // here
    expectRefusal(/from another trace/, body);
  });

  test("the user's own error passes through loops unchanged", () => {
    const body = inBlock(() => {
      for (const _ of T.serial(2)) throw new RangeError("mine");
    });
    expect(body).toThrow(RangeError);
  });

  test("a nest of n loops is traced n + 1 times", () => {
    let passes = 0;
    const nest = (depth: number): void => {
      if (depth === 0) passes++;
      else for (const _ of T.serial(2)) nest(depth - 1);
    };
    inBlock(() => nest(9))();
    expect(passes).toBe(11);
  });
});

describe("misplaced words", () => {
  test("a tile outside a grid", () => {
    const body = ({ x, out }: Given): void => out.set(x); // here
    expectRefusal(/only scalar arithmetic/, () => trace(body));
  });
  refuses("a grid in a grid", /grids do not nest/, () => {
    for (const _ of T.grid([2])); // here
  });
  refuses("a requirement in a grid", /before the launch/, ({ N }) => {
    T.require(N.gt(0)); // here
  });
  refuses("a parallel loop in another", /parallel loops do not nest/, ({ out }) => {
    for (const [i] of T.parallel([8])) for (const [j] of T.parallel([8])) out.at(i, j).set(1); // here
  });
  refuses("a branch on a tile", /select/, ({ x, out }) => {
    T.if(x.gt(0), () => out.set(1)); // here
  });
  refuses("a line in a branch", /no axis 2/, ({ x, out, N }) => {
    T.if(N.gt(0), () => {
      out.set(x.sum(2)); // here
    });
  });
});

describe("writes", () => {
  refuses("to an input", /x is an input/, ({ x, out }) => {
    T.copy(out, x); // here
  });
  refuses("to a computed tile", /cannot be changed/, ({ x }) => {
    x.neg().at(0).set(1); // here
  });
  refuses("at computed indices", /more than once/, ({ out }) => {
    for (const [i, j] of T.parallel([8, 8])) out.at(i.div(2), j).set(1); // here
  });
  refuses("that ignore a parallel variable", /more than once/, ({ out }) => {
    for (const [i] of T.parallel([8, 8])) out.at(i, 0).set(1); // here
  });
  refuses("to a total in a parallel loop", /more than once/, () => {
    const total = T.fragment(i32, []);
    for (const _ of T.parallel([8])) total.set(total.add(1)); // here
  });
});

describe("types, shapes and options", () => {
  refuses("shapes that do not broadcast", /\[8, 8\] and \[4\]/, ({ x, out }) => {
    out.set(x.add(T.iota([4]))); // here
  });
  refuses("a copy between shapes", /f32\[8\] cannot be copied to f32\[8, 8\]/, ({ x, out }) => {
    T.copy(x.at(0), out); // here
  });
  refuses("a view of run-time shape", /\[N\], is not known until run time/, ({ flags }) => {
    T.shared(flags); // here
  });
  refuses("a float as an index", /expected an integer, not f32/, ({ x, out }) => {
    out.set(x.at(x.at(0, 0))); // here
  });
  refuses("factors of two types", /a\.to\(f16\)/, ({ x, out }) => {
    out.set(T.gemm(x, x.to(f16))); // here
  });
  refuses("factors that do not meet", /cannot be multiplied/, ({ x, out }) => {
    out.set(T.gemm(x, x.slice(0, 4))); // here
  });
  refuses("a misspelt option", /no option stage\n.*stages/, () => {
    T.pipelined(4, { step: 1, ...{ stage: 2 } }); // here
  });
  refuses("too many warps", /warps/, () => {
    T.grid([1], { warps: 33 }); // here
  });
  test("a bad option of the kernel", () => {
    expectRefusal(/maxRegisters/, () => kernel("k", {}, () => {}, { maxRegisters: 0 })); // here
  });
  test("a size with a parameter's name", () => {
    expectRefusal(/x names both/, () => kernel("k", { x: T.input(f32, ["x"]) }, () => {})); // here
  });
});

describe("coded types", () => {
  const nibbles = (): View => T.shared(u4, [8, 8], 0);
  const mistakes: readonly (readonly [RegExp, (given: Given) => unknown])[] = [
    [/part of a byte, which holds 2 elements of u4/, () => nibbles().at(0, 0).set(1)], // here
    [/starts and ends at a multiple of 2/, ({ N }) => nibbles().tileAt([0, N], [2, 2]).set(1)], // here
    [/may write part of a byte/, () => T.scatter(nibbles(), 1)], // here
    [/u4 cannot hold 16/, () => nibbles().set(16)], // here
    [/cannot multiply u4.*w\.to\(f16\)/s, () => T.gemm(nibbles(), nibbles())], // here
    [/row of 4 elements of u4 is not whole elements of u32/, () => T.full(u4, [4], 1).bitcast(u32)], // here
    [/row of 3 elements of u4 is not whole bytes/, () => T.input(u4, [2, 3])], // here
    [/scalar parameter cannot be u4/, () => T.scalar(u4)], // here
  ];
  for (const [cause, body] of mistakes) refuses(cause.source, cause, body);
});

describe("what only TypeScript's checker would have caught", () => {
  const unchecked = (value: unknown): never => value as never;
  const mistakes: readonly (readonly [RegExp, (given: Given) => unknown])[] = [
    [/load takes its options as an object/, ({ x }) => x.load(unchecked(-1))], // here
    [/value for fill/, ({ x }) => x.load({ fill: unchecked("1") })], // here
    [/no option decending/, ({ x }) => T.sort(x, unchecked({ decending: true }))], // here
    [/no option zerod/, () => T.output(f32, [1], unchecked({ zerod: true }))], // here
    [/list of axes/, ({ x }) => x.permute(unchecked(1))], // here
    [/lists of 2 positions/, ({ x }) => x.tile(unchecked(undefined), [4, 4])], // here
    [/combining function/, ({ x }) => T.reduce(x, 0, unchecked(undefined))], // here
    [/a tile or a view, not a list/, ({ x }) => T.gather(x, unchecked([0]), 0)], // here
    [/a tile or a view, not 0/, ({ x }) => T.join(x, unchecked(0))], // here
    [/a tile or a view, not 1/, () => T.cumsum(unchecked(1), 0)], // here
    [/a name is a string/, ({ x }) => x.named(unchecked(1))], // here
    [/message is a string/, ({ N }) => T.require(N.gt(0), unchecked(1))], // here
    [/cannot be async/, ({ N }) => T.if(N.gt(0), async () => {})], // here
  ];
  for (const [cause, body] of mistakes) refuses(cause.source, cause, body);
});
