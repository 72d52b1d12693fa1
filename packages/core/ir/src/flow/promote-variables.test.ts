import { expect, test } from "vitest";
import { functionOf } from "../test-dialect.fixture.ts";
import { rewriting } from "../transform/rewriting.fixture.ts";
import { promoteVariables } from "./promote-variables.ts";

const promotes = rewriting(promoteVariables);

test("a read is the last value written before it", () => {
  promotes(
    "%x: i32, %y: i32",
    `%cell = flow.variable %x : variable<i32>
     %a = flow.read %cell : i32
     flow.write %cell, %y
     %b = flow.read %cell : i32
     test.emit [%a, %b]`,
    "test.emit [%x, %y]",
  );
});

test("a loop carries what it writes, and a branch in it yields the old value from the arm that does not", () => {
  promotes(
    "%x: i32, %n: i32",
    `%one = arith.constant {value = 1} : i32
     %limit = flow.variable %x : variable<i32>
     %sum = flow.variable %one : variable<i32>
     flow.for %one, %n, %one do (%k: i32) {
       %bound = flow.read %limit : i32
       %isBelow = arith.less %k, %bound : bool
       flow.if %isBelow do {
         %old = flow.read %sum : i32
         %new = arith.add %old, %k : i32
         flow.write %sum, %new
         flow.yield
       } do {
         flow.yield
       }
       flow.yield
     }
     %total = flow.read %sum : i32
     test.emit [%total]`,
    `%one = arith.constant {value = 1} : i32
     %total = flow.for %one, %n, %one, [%one] : i32 do (%k: i32, %old: i32) {
       %isBelow = arith.less %k, %x : bool
       %next = flow.if %isBelow : i32 do {
         %new = arith.add %old, %k : i32
         flow.yield [%new]
       } do {
         flow.yield [%old]
       }
       flow.yield [%next]
     }
     test.emit [%total]`,
  );
});

test("two variables swap", () => {
  promotes(
    "%x: i32, %n: i32",
    `%one = arith.constant {value = 1} : i32
     %left = flow.variable %x : variable<i32>
     %right = flow.variable %one : variable<i32>
     flow.for %one, %n, %one do (%k: i32) {
       %a = flow.read %left : i32
       %b = flow.read %right : i32
       flow.write %left, %b
       flow.write %right, %a
       flow.yield
     }
     %last = flow.read %left : i32
     test.emit [%last]`,
    `%one = arith.constant {value = 1} : i32
     %last, %other = flow.for %one, %n, %one, [%x, %one] : i32, i32 do (%k: i32, %a: i32, %b: i32) {
       flow.yield [%b, %a]
     }
     test.emit [%last]`,
  );
});

test("no other op can carry a write", () => {
  const body = "%cell = flow.variable %x : variable<i32>\ntest.function do {\nflow.write %cell, %x\n}";
  expect(() => promoteVariables(functionOf("%x: i32", body))).toThrow("cannot be carried through test.function");
});
