import { type Instruction, instruction } from "@backend/cpu";
import { elementOf } from "@core/ir";
import { thread } from "@dialect/gpu-layout";
import * as cuda from "../instructions/ops.ts";
import { accumulate, expandLeft, formOf, sparseFormOf, unorderedPositions, unpack } from "./fragments.ts";

export const mma: Instruction = instruction(cuda.Mma, (op, operands) => {
  const [a, b, c, d] = [op.a, op.b, op.accumulator, op.result].map((value) => operands.registers(value));
  const [dense, positions] = [formOf(elementOf(op.a.type)), op.positions && operands.registers(op.positions)];
  const form = op.positions ? sparseFormOf(dense) : dense;
  return (warp) => {
    warp.requireAllLanes();
    const { registers } = warp;
    unpack("a", form, registers, a);
    if (positions !== undefined && !expandLeft(form, registers, positions)) warp.fault("illegal", unorderedPositions);
    unpack("b", form, registers, b);
    registers.u32.copyWithin(d, c, c + 16 * 8);
    accumulate(form, registers, d, 8);
  };
});

/**
 * "Matrix Fragments for mma.m16n8k8" of f16, and "for mma.m8n8k16" of bytes. A lane holds neighbours along K, and four lanes a row of
 * A or a column of B. Register r of A has the rows from 8r on, and so do the accumulator's registers 2r and 2r + 1.
 */
export const turingMma: Instruction = instruction(cuda.Mma, (op, operands) => {
  const [a, b, c, d] = [op.a, op.b, op.accumulator, op.result].map((value) => operands.registers(value));
  const [element, inA] = [elementOf(op.a.type), thread.bytesOf(op.a.type) / 4];
  const [{ bits, values, sums: kind }, run] = [formOf(element), cuda.perRegister(element)];
  if (inA !== { f16: 2, i8: 1, u8: 1 }[element.name as string])
    throw new Error(`Turing has no such mma.sync of ${element.name}`);
  return (warp) => {
    warp.requireAllLanes();
    const [factors, sums] = [warp.registers[bits], warp.registers[kind]];
    for (let lane = 0, cell = 0; lane < 32; lane++)
      for (let register = 0; register < 2 * inA; register++, cell++) {
        const column = 2 * (lane & 3) + (register & 1);
        let sum = sums[c + cell];
        for (let quad = 0; quad < 4; quad++) {
          const [row, other] = [
            a + (((lane & ~3) + quad) * inA + (register >> 1)) * run,
            b + (4 * column + quad) * run,
          ];
          for (let k = 0; k < run; k++) sum += values[factors[row + k]] * values[factors[other + k]];
        }
        sums[d + cell] = sum;
      }
  };
});
