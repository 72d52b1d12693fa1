import { tmpdir } from "node:os";
import { describe, expect, test } from "vitest";
import { Refusal } from "../diagnostic.ts";
import { dialects, functionOf } from "../test-dialect.fixture.ts";
import { parse } from "./parser.ts";
import { print } from "./printer.ts";

describe("text that is printed reads back as it was", () => {
  test("with loops, branches, variables and annotations", () => {
    const text = `\
test.function do (%n: index, %x: f32) {
  %zero = arith.constant {value = 0} : index
  %one = arith.constant {value = 1} : index
  %cell = flow.variable %x : variable<f32>
  %sum = flow.for %zero, %n, %one, [%x] {unroll = 2} @{stage = 1, tags = ["a\\n\\"b", {deep = true}]} : f32 do (%k: index, %partial: f32) {
    %isFirst = arith.equal %k, %zero : bool
    flow.if %isFirst do {
      flow.write %cell, %partial
      flow.yield
    } do {
      flow.yield
    }
    %next = arith.add %partial, %x : f32
    flow.yield [%next]
  }
  %half = arith.cast %sum {to = f16} : f16
  test.emit [%half, %sum]
}
`;
    expect(print(parse(text, dialects))).toBe(text);
  });

  test.each([
    ["-0", "f32"],
    ["NaN", "f16"],
    ["-Infinity", "f64"],
    ["5e-324", "f64"],
    ["1.7976931348623157e+308", "f64"],
    ["18446744073709551615n", "u64"],
  ])("with the constant %s", (value, type) => {
    const text = `%c = arith.constant {value = ${value}} : ${type}\n`;
    expect(print(parse(text, dialects))).toBe(text);
  });

  test("with locations, where they are asked for", () => {
    const text = '%c = arith.constant {value = 1} : i32 at "a b.ts":3:14\n';
    expect(print(parse(text, dialects), { locations: true })).toBe(text);
    expect(print(parse(text, dialects))).not.toContain("a b.ts");
  });
});

test("values of one name are told apart", () => {
  const root = functionOf("%x: i32", "%a = arith.neg %x : i32\n%b = arith.neg %a : i32");
  for (const op of root.nested) op.result.name = "x";
  expect(print(root)).toContain("%x_2 = arith.neg %x_1");
});

test("comments are skipped, and an op's location is its own line", () => {
  const root = parse("// first\ntest.function do {\n  // second\n  test.emit\n}", dialects, "a.ir");
  expect({ ...root.nested[0].location }).toEqual({ file: "a.ir", line: 4, column: 3 });
});

test.each([
  ["%y = arith.negate %x : i32", 'there is no op "arith.negate"'],
  ["%y = arith.neg %z : i32", "%z is not defined"],
  ["%x = arith.neg %x : i32", "%x is defined twice"],
  ["%y, %z = arith.neg %x : i32", "2 results have 1 types"],
  ["%y = arith.neg %x : i33", '"i33" is no type or attribute'],
  ["%y = arith.neg %x : 7", "expected a type"],
  ["%y arith.neg %x : i32", 'expected "="'],
  ['test.emit @{note = "open}', "expected a string"],
  [`test.emit @{deep = ${"[".repeat(300)}}`, "nests more than 200 deep"],
  ["%y = arith.neg %x : f32", "arith.neg: its results should be (i32)"],
  ["} }", "expected the end of the text"],
])("refusal %#, at its line: $1", (line, reason) => {
  const read = (): unknown => functionOf("%x: i32", line);
  expect(read).toThrow(Refusal);
  expect(read).toThrow(reason);
  expect(read).toThrow(/<text>:2:\d+/);
});

test("a fault in text that came from no plain file is refused, and quotes nothing", () => {
  expect(() => parse("nonsense", dialects, tmpdir())).toThrow(/^there is no op "nonsense"\n {2}--> .*:1:1$/);
});

test("text that is cut off anywhere is refused", () => {
  const text = print(functionOf("%x: f32", "%y = arith.cast %x {to = f16} : f16\ntest.emit [%y]")).trimEnd();
  for (let end = 0; end < text.length; end++) expect(() => parse(text.slice(0, end), dialects)).toThrow(Refusal);
});
