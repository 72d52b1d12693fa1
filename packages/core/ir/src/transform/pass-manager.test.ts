import { expect, test } from "vitest";
import { Refusal } from "../diagnostic.ts";
import type { Operation } from "../structure/operation.ts";
import { functionOf } from "../test-dialect.fixture.ts";
import { eliminateDeadCode } from "./dead-code.ts";
import { type Pass, runPasses } from "./pass-manager.ts";

const program = (): Operation =>
  functionOf("%x: i32", "%y = arith.neg %x : i32\ntest.emit [%y]\n%z = arith.abs %x : i32");

test("passes run in order on one context, and each is timed and dumped", () => {
  const log: string[] = [];
  const passes: Pass<string[]>[] = [
    { name: "note", run: (_, context) => context.push("ran") },
    { name: "prune", run: (root) => eliminateDeadCode(root) },
  ];
  const dump = (pass: string, text: string): number => log.push(`${pass} ${text.includes("arith.abs")}`);
  const timings = runPasses(program(), passes, log, { dump });
  expect(log).toEqual(["ran", "note true", "prune false"]);
  expect(timings).toEqual(passes.map(({ name }) => ({ pass: name, milliseconds: expect.any(Number) })));
});

test("verifying names the pass that broke the program", () => {
  const disorder: Pass<null> = { name: "disorder", run: (root) => root.nested[1].moveBefore(root.nested[0]) };
  expect(runPasses(program(), [disorder], null, { verify: false })).toHaveLength(1);
  expect(() => runPasses(program(), [disorder], null, { verify: true })).toThrow(
    "internal error in the pass disorder: test.emit: operand 0",
  );
});

test("a refusal is the user's to read, and passes through as it is", () => {
  const refuse = (): never => {
    throw new Refusal("too large");
  };
  expect(() => runPasses(program(), [{ name: "fit", run: refuse }], null)).toThrow(/^too large$/);
});
