import { test } from "vitest";
import { eliminateDeadCode } from "./dead-code.ts";
import { rewriting } from "./rewriting.fixture.ts";

const prunes = rewriting(eliminateDeadCode);

test("an unused chain and an unused read go, and a write stays", () => {
  const kept = "%cell = flow.variable %x : variable<i32>\nflow.write %cell, %x";
  prunes(
    "%x: i32",
    `${kept}
     %a = flow.read %cell : i32
     %b = arith.neg %a : i32`,
    kept,
  );
});

test("a loop's guard stays though nothing uses it, with the values that it is computed from", () => {
  prunes(
    "%x: i32, %n: i32",
    `%one = arith.constant {value = 1} : i32
     %first = arith.less %one, %n : bool
     %last, %sum, %count = flow.for %one, %n, %one, [%first, %x, %one] {guarded = true} : bool, i32, i32 do (%k: i32, %running: bool, %a: i32, %b: i32) {
       %c = arith.add %a, %k : i32
       %again = arith.less %c, %n : bool
       flow.yield [%again, %c, %k]
     }
     test.emit [%count]`,
  );
});

test("a value that only feeds itself around a loop goes", () => {
  prunes(
    "%x: i32, %n: i32",
    `%one = arith.constant {value = 1} : i32
     %idle, %sum = flow.for %one, %n, %one, [%x, %x] : i32, i32 do (%k: i32, %a: i32, %b: i32) {
       %c = arith.mul %a, %b : i32
       %d = arith.add %b, %k : i32
       flow.yield [%c, %d]
     }
     test.emit [%sum]`,
    `%one = arith.constant {value = 1} : i32
     %sum = flow.for %one, %n, %one, [%x] : i32 do (%k: i32, %b: i32) {
       %d = arith.add %b, %k : i32
       flow.yield [%d]
     }
     test.emit [%sum]`,
  );
});

test("one that feeds a live value stays, though its own result is unused", () => {
  prunes(
    "%x: i32, %n: i32",
    `%one = arith.constant {value = 1} : i32
     %unused, %last = flow.for %one, %n, %one, [%x, %x] : i32, i32 do (%k: i32, %a: i32, %b: i32) {
       %c = arith.add %a, %k : i32
       flow.yield [%c, %a]
     }
     test.emit [%last]`,
  );
});

test("a branch keeps its effects and loses its unused results", () => {
  prunes(
    "%x: i32, %p: bool",
    `%y = flow.if %p : i32 do {
       test.emit [%x]
       %a = arith.neg %x : i32
       flow.yield [%a]
     } do {
       flow.yield [%x]
     }`,
    `flow.if %p do {
       test.emit [%x]
       flow.yield
     } do {
       flow.yield
     }`,
  );
});

test("a loop that does nothing goes, with its bounds", () => {
  prunes(
    "%n: i32",
    `%one = arith.constant {value = 1} : i32
     flow.for %one, %n, %one do (%k: i32) {
       flow.yield
     }`,
    "",
  );
});
