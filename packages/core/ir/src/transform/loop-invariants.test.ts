import { test } from "vitest";
import { hoistLoopInvariants } from "./loop-invariants.ts";
import { rewriting } from "./rewriting.fixture.ts";

const nest = (outside: string, between: string, inside: string): string => `
  %one = arith.constant {value = 1} : i32
  %cell = flow.variable %x : variable<i32>
  ${outside}
  flow.for %one, %n, %one do (%i: i32) {
    ${between}
    flow.for %one, %n, %one do (%j: i32) {
      ${inside}
      %held = flow.read %cell : i32
      %c = arith.add %b, %held : i32
      flow.write %cell, %c
      test.emit [%c]
      flow.yield
    }
    flow.yield
  }`;

const [ofNeither, ofOuter] = ["%a = arith.neg %x : i32", "%b = arith.add %a, %i : i32"];
const parameters = "%x: i32, %n: i32";

test("each pure op leaves as many loops as it can, and a read leaves none", () => {
  rewriting(hoistLoopInvariants)(parameters, nest("", "", `${ofNeither}\n${ofOuter}`), nest(ofNeither, ofOuter, ""));
});

test("an op that is not worth moving holds back its users", () => {
  const hoists = rewriting((root) => hoistLoopInvariants(root, (op) => op.name !== "arith.neg"));
  hoists(parameters, nest("", "", `${ofNeither}\n${ofOuter}`));
});
