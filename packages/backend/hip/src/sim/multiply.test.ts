import { simulatorDevice } from "@backend/cpu";
import { type DType, f8e4m3, f8e4m3fnuz, f16, f32, i32, isFloat } from "@core/ir";
import { Tensor } from "@core/runtime";
import { describe, expect, test } from "vitest";
import { launch, range, when } from "../../../cpu/src/simulator/kernel.fixture.ts";
import { architectures } from "../hardware/architecture.ts";
import { hasTables, type Placement, tableOf } from "../instructions/calculator.fixture.ts";
import { catalogue } from "../instructions/catalogue.ts";
import { hipDialect as dialect } from "../instructions/ops.ts";
import { hipTarget } from "../target.ts";
import { hipInstructionSet } from "./index.ts";

/** Gives a · b + c. Each list holds one lane's items after another's. */
function multiply(
  arch: string,
  instruction: string,
  element: DType,
  [a, b, c]: number[][],
  condition?: string,
): number[] {
  const target = hipTarget(arch);
  const device = simulatorDevice(target, hipInstructionSet(target));
  const tensorOf = (dtype: DType, values: number[]): Tensor => Tensor.from(dtype, [values.length], values, device);
  const tensors = { a: tensorOf(element, a), b: tensorOf(element, b), c: tensorOf(isFloat(element) ? f32 : i32, c) };
  const loads = Object.entries(tensors).flatMap(([name, { size, dtype }]) => {
    const items = range(size / target.waveSize);
    return [
      ...items.map(
        (at) => `%${name}${at} = thread.load_global %${name}, (lane * ${items.length} + ${at}) : ${dtype.name}`,
      ),
      `%${name}s = thread.pick [${items.map((at) => `%${name}${at}`).join(", ")}] {indices = [${items}]} : vector<${items.length}x${dtype.name}>`,
    ];
  });
  const [sums, type] = [c.length / target.waveSize, tensors.c.dtype.name];
  const stores = range(sums).flatMap((at) => [
    `%d${at} = thread.pick [%ds] {indices = [${at}]} : ${type}`,
    `thread.store_global %c, (lane * ${sums} + ${at}), %d${at}`,
  ]);
  const product = `%ds = hip.multiply %as, %bs, %cs {instruction = "${instruction}"} : vector<${sums}x${type}>`;
  const body = [...loads, product, ...stores].join("\n");
  launch(device, tensors, condition ? when(condition, body) : body, { dialect });
  return [...tensors.c.toArray()].map(Number);
}

type Matrix = (row: number, column: number) => number;

/** Every type holds the numbers from 0 to 7, and no two rows or columns of these are alike. */
const scrambled =
  (seed: number): Matrix =>
  (row, column) =>
    Math.imul((row * 67 + column + seed) ** 2, 0x9e3779b1) >>> 29;

const dealt = (matrix: Matrix, { lanes }: Placement): number[] => lanes.flat().map((place) => matrix(...place));

describe.skipIf(!hasTables)("with operands dealt by ../shared/layouts/amd-matrix.json", () => {
  const all = architectures.flatMap(({ name: arch, family }) =>
    catalogue[family].map((row) => ({ arch, ...row, table: tableOf(family, row.mnemonic) })),
  );

  test("only the instructions that are new in CDNA 4 have no table", () => {
    expect(all.flatMap(({ mnemonic, table }) => (table ? [] : mnemonic))).toEqual([
      "v_mfma_f32_16x16x32_f16",
      "v_mfma_f32_16x16x32_bf16",
      "v_mfma_i32_16x16x64_i8",
    ]);
  });

  test.each(all.flatMap(({ table, ...row }) => (table ? [{ ...row, ...table }] : [])))(
    "$mnemonic of $element.name on $arch adds their product",
    ({ arch, mnemonic, element, k: depth, A, B, D }) => {
      const a: Matrix = (m, k) => scrambled(1)(m, k) - (element.class === "unsigned" ? -200 : 4);
      const b = scrambled(2000);
      const c: Matrix = (m, n) => 1000 * (16 * m + n);
      const d: Matrix = (m, n) => range(depth).reduce((sum, k) => sum + a(m, k) * b(k, n), c(m, n));
      expect(multiply(arch, mnemonic, element, [dealt(a, A), dealt(b, B), dealt(c, D)])).toEqual(dealt(d, D));
    },
  );
});

const filled = (count: number, value: number): number[] => range(count).map(() => value);

test("an MFMA by half of a wave is a fault", () => {
  const ones = [256, 256, 256].map((count) => filled(count, 1));
  expect(() => multiply("gfx942", "v_mfma_f32_16x16x16_f16", f16, ones, "(lane < 32)")).toThrow(/lanes/);
});

test.each([
  ["gfx942", f8e4m3],
  ["gfx950", f8e4m3fnuz],
])("the fp8 of %s is not the other kind", (arch, element) => {
  const ones = [512, 512, 256].map((count) => filled(count, 1));
  expect(() => multiply(arch, "v_mfma_f32_16x16x32_fp8_fp8", element, ones)).toThrow(`takes no 8 of ${element.name}`);
});

test("on RDNA 3, the halves of a wave must give the same factors", () => {
  const operands = [filled(512, 1).with(300, 2), filled(512, 1), filled(256, 0)];
  expect(() => multiply("gfx1100", "v_wmma_f32_16x16x16_f16", f16, operands)).toThrow("must repeat");
});

test("CDNA 2 takes a subnormal f16 for zero, and CDNA 3 does not", () => {
  const operands = [filled(256, 2 ** -15), filled(256, 1), filled(256, 0)];
  expect(multiply("gfx90a", "v_mfma_f32_16x16x16f16", f16, operands)).toEqual(filled(256, 0));
  expect(multiply("gfx942", "v_mfma_f32_16x16x16_f16", f16, operands)).toEqual(filled(256, 2 ** -11));
});
