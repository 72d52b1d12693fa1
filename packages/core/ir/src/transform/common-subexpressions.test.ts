import { test } from "vitest";
import { eliminateCommonSubexpressions } from "./common-subexpressions.ts";
import { rewriting } from "./rewriting.fixture.ts";

const merges = rewriting(eliminateCommonSubexpressions);

test("equal ops merge, and then so do their users", () => {
  merges(
    "%x: i32",
    `%a = arith.neg %x : i32
     %b = arith.neg %x : i32
     %c = arith.abs %a : i32
     %d = arith.abs %b : i32
     test.emit [%c, %d]`,
    `%a = arith.neg %x : i32
     %c = arith.abs %a : i32
     test.emit [%c, %c]`,
  );
});

test("constants differ by type, and by the sign of zero", () => {
  merges(
    "",
    `%a = arith.constant {value = 0} : f32
     %b = arith.constant {value = -0} : f32
     %c = arith.constant {value = 0} : f16
     test.emit [%a, %b, %c]`,
  );
});

test("an arm reuses what came before the branch, and nothing of the other arm", () => {
  const program = (inside: string, used: string): string => `
    %outer = arith.neg %x : i32
    flow.if %p do {
      ${inside}
      %a = arith.abs %x : i32
      test.emit [${used}, %a]
      flow.yield
    } do {
      %b = arith.abs %x : i32
      test.emit [%b]
      flow.yield
    }`;
  merges("%x: i32, %p: bool", program("%inner = arith.neg %x : i32", "%inner"), program("", "%outer"));
});

test("nothing is reused across a boundary", () => {
  merges(
    "%x: i32",
    `%a = arith.neg %x : i32
     test.function do {
       %b = arith.neg %x : i32
       test.emit [%b]
     }`,
  );
});

test("reads do not merge", () => {
  merges(
    "%x: i32, %y: i32",
    `%cell = flow.variable %x : variable<i32>
     %a = flow.read %cell : i32
     flow.write %cell, %y
     %b = flow.read %cell : i32
     test.emit [%a, %b]`,
  );
});
