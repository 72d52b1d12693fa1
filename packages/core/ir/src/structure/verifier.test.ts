import { expect, test } from "vitest";
import { functionOf } from "../test-dialect.fixture.ts";
import { InvalidIr, verify } from "./verifier.ts";

const parameters = "%i: i32, %x: f32, %p: bool, %n: index";

test.each([
  ["%y = arith.add %i, %x : i32", "its operands differ in type: i32, f32"],
  ["%y = arith.exp %i : i32", "it takes floats, not i32"],
  ["%y = arith.add %i : i32", 'operand "right" is missing'],
  ["%y = arith.less %i, %i : i32", "its results should be (bool)"],
  ["%y = arith.neg %i {fast = true} : i32", 'it has no attribute "fast"'],
  ["%y = arith.cast %i {to = 3} : i32", 'attribute "to" is missing or has the wrong form'],
  ["%y = arith.constant {value = 300} : i8", "i8 cannot hold 300"],
  ["%y = arith.bitcast %x {to = f16} : f16", "the bits of f32 cannot be read as f16"],
  ["%y = flow.read %x : f32", "f32 is not a variable"],
  ["%v = flow.variable %x : variable<f32>\nflow.write %v, %i", "variable<f32> cannot hold i32"],
  ["flow.yield\ntest.emit", "it must end its region"],
  ["flow.if %i do {\nflow.yield\n} do {\nflow.yield\n}", "its condition is one bool"],
  ["%y = flow.if %p : f32 do {\nflow.yield [%x]\n} do {\nflow.yield [%i]\n}", "must end by yielding (f32)"],
  ["flow.for %n, %i, %n do (%k: index) {\nflow.yield\n}", "its bounds and step are integers of one type"],
  ["flow.for %n, %n, %n do (%k: i32) {\nflow.yield\n}", "its body takes (index)"],
  ["flow.for %n, %n, %n do (%k: index) {\nflow.yield\n}\ntest.emit [%k]", "operand 0 is not defined before this op"],
])("fault %#: $1", (body, reason) => {
  expect(() => functionOf(parameters, body)).toThrow(reason);
});

test("a use that a pass moved above its definition is a fault of that op", () => {
  const root = functionOf(parameters, "%y = arith.neg %x : f32\ntest.emit [%y]");
  const [neg, emit] = root.nested;
  emit.moveBefore(neg);
  expect(() => verify(root)).toThrow(InvalidIr);
  expect(() => verify(root)).toThrow("test.emit: operand 0 is not defined before this op");
});

test("so is a use that its value does not know of", () => {
  const root = functionOf(parameters, "test.emit [%x]");
  const [emit] = root.nested;
  emit.operands[0].users.delete(emit);
  expect(() => verify(root)).toThrow("missing from an operand's use list");
});
