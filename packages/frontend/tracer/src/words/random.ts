/**
 * Counter-based random numbers: Philox4x32 with ten rounds (Salmon and others, "Parallel Random Numbers: As Easy as 1, 2,
 * 3"). A seed and an offset give the same numbers on every device, however the work is divided.
 */
import { f32, isFloat, refuse, u32, u64 } from "@core/ir";
import { termOf } from "../values/arithmetic.ts";
import { convert } from "../values/elementwise.ts";
import { type Operand, Tile, Traced } from "../values/traced.ts";

const multipliers = [0xd2511f53, 0xcd9e8d57];
const keySteps = [0x9e3779b9, 0xbb67ae85];
const rounds = 10;

function halvesOf(operand: Operand): [low: Tile, high: Tile] {
  if (operand instanceof Traced && isFloat(operand.dtype)) refuse(`a seed and an offset are integers, not ${operand}`);
  const whole = new Tile(convert(termOf(operand), u64));
  return [whole.to(u32), whole.shiftRight(32).to(u32)];
}

/** Four tiles of random u32, for a seed and offsets of up to 64 bits. */
export function randomBits(seed: Operand, offsets: Operand): [Tile, Tile, Tile, Tile] {
  const key = halvesOf(seed);
  const zero = new Tile(convert(0, u32));
  let words = [...halvesOf(offsets), zero, zero];
  for (let round = 0; round < rounds; round++) {
    const [[low0, high0], [low1, high1]] = multipliers.map((factor, at) => halvesOf(words[2 * at].to(u64).mul(factor)));
    const [key0, key1] = key.map((half, at) => half.add(Math.imul(keySteps[at], round) >>> 0));
    words = [high1.xor(words[1]).xor(key0), low1, high0.xor(words[3]).xor(key1), low0];
  }
  return words.map((word) => new Tile(word.toValue(), { mayGoUnused: true })) as [Tile, Tile, Tile, Tile];
}

const toUnit = (bits: Tile): Tile =>
  bits
    .shiftRight(8)
    .to(f32)
    .mul(2 ** -24);

/** f32, uniform in [0, 1). */
export const uniform = (seed: Operand, offsets: Operand): Tile => toUnit(randomBits(seed, offsets)[0]);

/** f32, with mean 0 and variance 1, by Box and Muller's transform. */
export function normal(seed: Operand, offsets: Operand): Tile {
  const [radial, angular] = randomBits(seed, offsets);
  const radius = toUnit(radial).neg().add(1).log().mul(-2).sqrt();
  return radius.mul(
    toUnit(angular)
      .mul(2 * Math.PI)
      .cos(),
  );
}
