import { decodingTable, type Instruction, instruction } from "@backend/cpu";
import { elementOf } from "@core/ir";
import * as cuda from "../instructions/ops.ts";
import { accumulate, unpackA, unpackB } from "./fragments.ts";

export const mma: Instruction = instruction(cuda.Mma, (op, operands) => {
  const [a, b, c, d] = [op.a, op.b, op.accumulator, op.result].map((value) => operands.registers(value));
  const values = decodingTable(elementOf(op.a.type));
  return (warp) => {
    warp.requireAllLanes();
    const { u16, f32 } = warp.registers;
    unpackA(u16, a, values);
    unpackB(u16, b, values);
    f32.copyWithin(d, c, c + 16 * 8);
    accumulate(f32, d, 8);
  };
});
