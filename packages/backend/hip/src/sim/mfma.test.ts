import { simulatorDevice } from "@backend/cpu";
import { bf16, type DType, f16, f32 } from "@core/ir";
import { Tensor } from "@core/runtime";
import { describe, expect, test } from "vitest";
import { launch, range, when } from "../../../cpu/src/simulator/kernel.fixture.ts";
import { hasTables, type Placement, tableOf } from "../instructions/calculator.fixture.ts";
import { hipDialect as dialect } from "../instructions/ops.ts";
import { hipTarget } from "../target.ts";
import { hipInstructionSet } from "./index.ts";

const device = simulatorDevice(hipTarget("gfx942"), hipInstructionSet);

const multiplyInPlace = ({ name }: DType): string => `
  %left = thread.load_global %a, (lane * 4) : vector<4x${name}>
  %right = thread.load_global %b, (lane * 4) : vector<4x${name}>
  %addend = thread.load_global %c, (lane * 4) : vector<4xf32>
  %sum = hip.mfma %left, %right, %addend : vector<4xf32>
  thread.store_global %c, (lane * 4), %sum`;

type Matrix = (row: number, column: number) => number;

const matrixA: Matrix = (m, k) => ((m * 7 + k * 3) % 17) - 8;
const matrixB: Matrix = (k, n) => ((k * 5 + n * 2) % 19) - 9;
const matrixC: Matrix = (m, n) => 1000 * (16 * m + n);
const matrixD: Matrix = (m, n) => range(16).reduce((sum, k) => sum + matrixA(m, k) * matrixB(k, n), matrixC(m, n));

const dealt = (matrix: Matrix, { lanes }: Placement): number[] => lanes.flat().map((place) => matrix(...place));

describe.skipIf(!hasTables)("with operands dealt by ../shared/layouts/amd-matrix.json", () => {
  test.each([f16, bf16])("an MFMA adds their product, in $name", (element) => {
    const { A, B, D } = tableOf(`v_mfma_f32_16x16x16_${element.name}`);
    const a = Tensor.from(element, [256], dealt(matrixA, A), device);
    const b = Tensor.from(element, [256], dealt(matrixB, B), device);
    const c = Tensor.from(f32, [256], dealt(matrixC, D), device);
    launch(device, { a, b, c }, multiplyInPlace(element), { dialect });
    expect([...c.toArray()]).toEqual(dealt(matrixD, D));
  });
});

test("an MFMA by half of a wave is a fault", () => {
  const [a, b, c] = [f16, f16, f32].map((element) => Tensor.full(element, [256], 1, device));
  expect(() => launch(device, { a, b, c }, when("(lane < 32)", multiplyInPlace(f16)), { dialect })).toThrow(/lanes/);
});
