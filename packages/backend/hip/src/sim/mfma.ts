/**
 * v_mfma_f32_16x16x16. AMD's matrix instruction calculator places item `i` of a lane's four so, with
 * `across = lane % 16` and `along = 4 · ⌊lane / 16⌋ + i`:
 *
 *   aᵢ is at row  across,  column  along
 *   bᵢ is at row  along,   column  across,  and so are cᵢ and dᵢ
 */
import { decodingTable, type Instruction, instruction } from "@backend/cpu";
import { elementOf } from "@core/ir";
import { Mfma } from "../instructions/ops.ts";

const side = 16;
const cells = side * side;

/** For each of a wave's cells, `4 · lane + i`. */
const across = new Uint8Array(cells).map((_, cell) => (cell >> 2) % side);
const along = new Uint8Array(cells).map((_, cell) => 4 * Math.floor((cell >> 2) / side) + (cell & 3));

/** The operands of the product in hand, with K running fastest in both. */
const left = new Float64Array(cells);
const right = new Float64Array(cells);

/** The manual leaves the order and rounding of the sum open; here it is rounded once. */
export const mfma: Instruction = instruction(Mfma, (op, operands) => {
  const [a, b, c, d] = [...op.operands, op.result].map((value) => operands.registers(value));
  const values = decodingTable(elementOf(op.a.type));
  return (warp) => {
    warp.requireAllLanes();
    const { u16, f32 } = warp.registers;
    for (let cell = 0; cell < cells; cell++) {
      const place = across[cell] * side + along[cell];
      left[place] = values[u16[a + cell]];
      right[place] = values[u16[b + cell]];
    }
    for (let cell = 0; cell < cells; cell++) {
      const row = along[cell] * side;
      const column = across[cell] * side;
      let sum = f32[c + cell];
      for (let k = 0; k < side; k++) sum += left[row + k] * right[column + k];
      f32[d + cell] = sum;
    }
  };
});
