import { bool, type DType, f16, f32, i32, u64 } from "@core/ir";
import { expect, test } from "vitest";
import { binder } from "./binder.ts";
import { MemoryDevice } from "./memory-device.fixture.ts";
import type { Extent, Parameter, Signature, TensorRole } from "./signature.ts";
import { Tensor } from "./tensor.ts";
import { alignedVariant } from "./variant.ts";

const host = new MemoryDevice();
const ones = (...shape: number[]) => Tensor.full(f16, shape, 1, host);
const tensor = (name: string, role: TensorRole, shape: Extent[], zeroed = false): Parameter => ({
  kind: "tensor",
  name,
  dtype: f16,
  shape,
  role,
  zeroed,
});

const matmul: Signature = {
  name: "matmul",
  parameters: [
    tensor("a", "input", ["M", "K"]),
    tensor("b", "input", ["K", "N"]),
    tensor("out", "output", ["M", "N"], true),
  ],
  sizes: ["M", "N", "K"],
};
const bind = binder(matmul);
const [a, b] = [ones(8, 16), ones(16, 24)];

test("arguments come out flat, with the output allocated and the sizes last", () => {
  const { args, outputs, device } = bind({ b, a });
  expect(args.map(String)).toEqual(["f16[8, 16]", "f16[16, 24]", "f16[8, 24]", "8", "24", "16"]);
  expect(outputs.out).toBe(args[2]);
  expect(device).toBe(host);
});

test("equal variants are one object, and an operand changes only its own facts", () => {
  expect(bind({ a, b }).variant).toBe(alignedVariant(matmul));
  const { variant } = bind({ a, b: ones(24, 16).transposed });
  expect(variant.map(({ unitAxis }) => unitAxis)).toEqual([1, 0, 1]);
});

test("the caller's output is zeroed, but only when the launch asks", () => {
  const out = ones(1, 2);
  const { outputs, clear } = bind({ a: ones(1, 3), b: ones(3, 2), out });
  expect(outputs.out).toBe(out);
  expect([...out.toArray()]).toEqual([1, 1]);
  clear();
  expect([...out.toArray()]).toEqual([0, 0]);
});

const disposed = ones(16, 24);
disposed.dispose();
const square = ones(8, 8);

test.each([
  ["b has K = 8, but a has K = 16", { a, b: ones(8, 24) }],
  ["matmul needs the argument b\n  note: it takes { a: f16[M, K], b: f16[K, N], out?: f16[M, N] }", { a }],
  ["matmul takes no argument named Out; did you mean out?", { a, b, Out: a }],
  ["matmul takes no argument named bias\n", { a, b, bias: a }],
  ["b must be a tensor of f16[K, N], but it is f32[16, 24]", { a, b: Tensor.zeros(f32, [16, 24], host) }],
  ["b must be a tensor of f16[K, N], but it is f16[16]", { a, b: ones(16) }],
  ["b must be a tensor of f16[K, N], but it is an instance of Float32Array", { a, b: new Float32Array(4) }],
  ["b has been disposed", { a, b: disposed }],
  ["b is on other, but a is on host", { a, b: b.to(new MemoryDevice("other")) }],
  ["out is written, but it shares memory with a", { a: square, b: ones(8, 8), out: square.transposed }],
  ["out is written, but its strides [0, 1] overlap", { a, b, out: new Tensor(ones(24).storage, f16, [8, 24], [0, 1]) }],
  ["matmul takes one object of named arguments, not f16[8, 16]", a],
])("%s", (reason, named) => expect(() => bind(named)).toThrow(reason));

test("inputs may share memory, and an output may lie between an input's rows", () => {
  const whole = ones(8, 16);
  const [left, right] = [whole.slice(1, 0, 8), whole.slice(1, 8)];
  expect(bind({ a: left, b: left, out: right }).outputs.out).toBe(right);
});

test("a size that no given tensor has is passed by name, and scratch stays hidden", () => {
  const parameters = [tensor("out", "output", ["N", 2]), tensor("work", "scratch", ["N"])];
  const fill = binder({ name: "fill", parameters, sizes: ["N"] });
  const { outputs, scratch } = fill({ N: 3 }, host);
  expect([Object.keys(outputs), `${outputs.out}`, `${scratch}`]).toEqual([["out"], "f16[3, 2]", "f16[3]"]);
  expect(() => fill({}, host)).toThrow("fill needs the size N");
  expect(() => fill({ N: 3 })).toThrow("on which device");
  expect(() => fill({ N: 2 ** 31 }, host)).toThrow("a size is a whole number from 0 to 2147483647");
  expect(() => fill({ out: ones(3, 3) })).toThrow("out must be a tensor of f16[N, 2], but it is f16[3, 3]");
  expect(() => fill({ N: 3, work: ones(3) })).toThrow("no argument named work");
});

test("a scalar is converted to its type, or refused", () => {
  const pass = (dtype: DType, x: unknown) =>
    binder({ name: "f", parameters: [{ kind: "scalar", name: "x", dtype }], sizes: [] })({ x }, host).args[0];
  expect([pass(f32, 2 ** 24 + 1), pass(u64, 5), pass(i32, -5n), pass(bool, true)]).toEqual([2 ** 24, 5n, -5, 1]);
  expect(pass(i32, Math.round(-0.3))).toBe(0);
  expect(pass(f16, Number.NEGATIVE_INFINITY)).toBe(Number.NEGATIVE_INFINITY);
  expect(() => pass(i32, 2 ** 31)).toThrow("x is 2147483648, which i32 cannot hold");
  expect(() => pass(u64, -1n)).toThrow("x is -1n, which u64 cannot hold");
  expect(() => pass(f16, 1e5)).toThrow("x is 100000, which f16 cannot hold");
  expect(() => pass(f32, "1")).toThrow("x is '1', which f32 cannot hold");
});
