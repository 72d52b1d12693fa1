import { describe, test } from "vitest";
import { IntegerFacts } from "../analysis/integer-facts.ts";
import { eliminateDeadCode } from "./dead-code.ts";
import { foldingPatterns, rangePatterns } from "./fold.ts";
import { applyPatterns } from "./rewrite.ts";
import { rewriting } from "./rewriting.fixture.ts";

const folds = rewriting((root) => {
  applyPatterns(root, foldingPatterns);
  eliminateDeadCode(root);
});

const constant = (name: string, value: number | string, type: string): string =>
  `%${name} = arith.constant {value = ${value}} : ${type}`;
const emitting = (value: number | string, type: string): string => `${constant("c", value, type)}\ntest.emit [%c]`;
const withConstant = (op: string, value: number | string, type: string): string =>
  `${constant("c", value, type)}\n%y = arith.${op} %x, %c : ${type}\ntest.emit [%y]`;

describe("constants", () => {
  test.each([
    ["add", 127, 1, "i8", -128],
    ["mul", 65537, 65537, "i32", 131073],
    ["div", -7, 4, "i32", -1],
    ["rem", -7, 4, "i32", -3],
    ["rem", -7, 4, "f32", -3],
    ["div", 5, 0, "i32", 0],
    ["ceil_div", 9, 4, "index", 3],
    ["add", 2048, 1, "f16", 2048],
    ["max", "NaN", 1, "f32", "NaN"],
    ["sub", "0n", "1n", "u64", "18446744073709551615n"],
  ])("%s of %s and %s in %s is %s", (op, left, right, type, result) => {
    folds("", `${constant("x", left, type)}\n${withConstant(op, right, type)}`, emitting(result, type));
  });

  test("bits that spell a NaN stay bits", () => {
    folds("", `${constant("bits", 0x7fc00001, "i32")}\n%y = arith.bitcast %bits {to = f32} : f32\ntest.emit [%y]`);
  });

  test("integers gather on the right", () => {
    folds(
      "%x: i32",
      `%two = arith.constant {value = 2} : i32
       %a = arith.add %two, %x : i32
       %b = arith.add %a, %two : i32
       test.emit [%b]`,
      withConstant("add", 4, "i32"),
    );
  });

  test("floats do not, since their sums round", () => {
    folds(
      "%x: f32",
      `%two = arith.constant {value = 2} : f32
       %a = arith.add %x, %two : f32
       %b = arith.add %a, %two : f32
       test.emit [%b]`,
    );
  });
});

describe("identities", () => {
  test.each([
    ["add", 0, "i32"],
    ["sub", 0, "f32"],
    ["mul", 1, "f32"],
    ["div", 1, "i32"],
    ["and", 1, "bool"],
    ["xor", 0, "u8"],
    ["shift_left", 0, "i32"],
  ])("%s with %s changes no %s", (op, value, type) => {
    folds(`%x: ${type}`, withConstant(op, value, type), "test.emit [%x]");
  });

  test.each([
    ["mul", 0, "i32", 0],
    ["rem", 1, "i32", 0],
    ["or", 1, "bool", 1],
  ])("%s with %s makes any %s %s", (op, value, type, result) => {
    folds(`%x: ${type}`, withConstant(op, value, type), emitting(result, type));
  });

  test.each([
    ["add", 0, "f32"],
    ["sub", "-0", "f32"],
    ["mul", 0, "f32"],
    ["rem", 1, "f32"],
    ["and", 1, "i32"],
  ])("%s with %s is no identity of %s", (op, value, type) => {
    folds(`%x: ${type}`, withConstant(op, value, type));
  });

  test("a choice of order matters only where the op does not commute", () => {
    const swapped = (op: string): string => `
      %a = arith.select %p, %x, %y : f32
      %b = arith.select %p, %y, %x : f32
      %c = arith.${op} %a, %b : f32
      test.emit [%c]`;
    folds("%x: f32, %y: f32, %p: bool", swapped("max"), "%c = arith.max %x, %y : f32\ntest.emit [%c]");
    folds("%x: f32, %y: f32, %p: bool", swapped("sub"));
  });

  test("a choice between equals, and a cast to the same type", () => {
    folds(
      "%x: f32, %p: bool",
      `%a = arith.min %x, %x : f32
       %b = arith.select %p, %a, %x : f32
       %c = arith.cast %b {to = f32} : f32
       test.emit [%c]`,
      "test.emit [%x]",
    );
  });
});

describe("control flow", () => {
  const loopTo = (upper: number, annotations = ""): string => `
    %zero = arith.constant {value = 0} : i32
    %upper = arith.constant {value = ${upper}} : i32
    %step = arith.constant {value = 4} : i32
    %y = flow.for %zero, %upper, %step, [%x] ${annotations} : i32 do (%k: i32, %carried: i32) {
      %next = arith.neg %carried : i32
      flow.yield [%next]
    }
    test.emit [%y]`;

  test("a loop that never runs is its initial values", () => folds("%x: i32", loopTo(0), "test.emit [%x]"));
  test("one that runs once is its body", () => folds("%x: i32", loopTo(4), "%y = arith.neg %x : i32\ntest.emit [%y]"));
  test("unless it is annotated", () => folds("%x: i32", loopTo(4, "@{stages = 2}")));
  test("one that runs twice stays", () => folds("%x: i32", loopTo(5)));

  test("a known branch is its arm", () => {
    folds(
      "%x: i32",
      `%no = arith.constant {value = 0} : bool
       flow.if %no do {
         test.emit [%x, %x]
         flow.yield
       } do {
         test.emit [%x]
         flow.yield
       }`,
      "test.emit [%x]",
    );
  });

  test("a guarded loop that may run once is not its body, and keeps a guard that never changes", () => {
    folds(
      "%x: i32",
      `%one = arith.constant {value = 1} : i32
       %two = arith.constant {value = 2} : i32
       %isSmall = arith.less %x, %two : bool
       %last = flow.for %one, %two, %one, [%isSmall] {guarded = true} : bool do (%k: i32, %running: bool) {
         test.emit [%x]
         flow.yield [%running]
       }`,
    );
  });

  test("a loop whose guard is false from the start is its initial values", () => {
    folds(
      "%x: i32, %n: i32",
      `%one = arith.constant {value = 1} : i32
       %no = arith.constant {value = 0} : bool
       %last, %y = flow.for %one, %n, %one, [%no, %x] {guarded = true} : bool, i32 do (%k: i32, %running: bool, %a: i32) {
         flow.yield [%running, %k]
       }
       test.emit [%y]`,
      "test.emit [%x]",
    );
  });

  test("a loop whose bounds round to one double still runs", () => {
    const [first, end, one] = [2n ** 60n, 2n ** 60n + 2n, 1n].map((value, at) =>
      constant(`c${at}`, `${value}n`, "i64"),
    );
    folds("", `${first}\n${end}\n${one}\nflow.for %c0, %c1, %c2 do (%k: i64) {\ntest.emit [%k]\nflow.yield\n}`);
  });

  test("a value that a loop never changes is not carried", () => {
    folds(
      "%x: i32, %n: i32",
      `%one = arith.constant {value = 1} : i32
       %y = flow.for %one, %n, %one, [%x] : i32 do (%k: i32, %carried: i32) {
         test.emit [%carried]
         flow.yield [%carried]
       }
       test.emit [%y]`,
      `%one = arith.constant {value = 1} : i32
       flow.for %one, %n, %one do (%k: i32) {
         test.emit [%x]
         flow.yield
       }
       test.emit [%x]`,
    );
  });
});

describe("ranges, where x is a multiple of 8 from 0 to 56", () => {
  const narrows = rewriting(
    (root) => {
      applyPatterns(root, rangePatterns(new IntegerFacts()));
      eliminateDeadCode(root);
    },
    [0, 8, 24, 56],
  );
  const bounded = "%x = test.bounded %any {least = 0, greatest = 56, divisor = 8} : i32\n";
  const compared = (bound: number): string =>
    `${bounded}${constant("c", bound, "i32")}\n%y = arith.less %x, %c : bool\ntest.emit [%y]`;

  test("x < 57", () => narrows("%any: i32", compared(57), emitting(1, "bool")));
  test("x < 0", () => narrows("%any: i32", compared(0), emitting(0, "bool")));
  test("x < 56 is open", () => narrows("%any: i32", compared(56)));

  test.each([
    ["min", 56, `${bounded}test.emit [%x]`],
    ["rem", 57, `${bounded}test.emit [%x]`],
    ["rem", 4, emitting(0, "i32")],
    ["rem", 16, bounded + withConstant("and", 15, "i32")],
    ["div", 16, bounded + withConstant("shift_right", 4, "i32")],
  ])("%s with %s", (op, value, after) => narrows("%any: i32", bounded + withConstant(op, value, "i32"), after));

  test("a quotient of what may be negative is no shift", () => narrows("%x: i32", withConstant("div", 16, "i32")));

  test.each([
    ["rem", 2n ** 60n, withConstant("and", `${2n ** 60n - 1n}n`, "u64")],
    ["div", 2n ** 63n, withConstant("shift_right", "63n", "u64")],
    ["rem", 2n ** 61n - 1n, undefined],
    ["div", 2n ** 50n + 1n, undefined],
  ])("%s of a u64 by %s is told from its neighbours", (op, value, after) =>
    narrows("%x: u64", withConstant(op, `${value}n`, "u64"), after),
  );
});
