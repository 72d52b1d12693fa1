/** The thread level's ops for which AMD has a better instruction. */
import { arithmetic, type Builder, elementOf, type Pattern, pattern, type Value } from "@core/ir";
import { block, thread } from "@dialect/gpu-layout";
import { type Architecture, isRdna } from "../hardware/architecture.ts";
import { BufferLoad, bufferRange, Dpp, SwapRows } from "./ops.ts";

/** mask ? load(offset) : 0 → buffer_load(mask ? offset : out of range), which needs no branch around it. */
const checkBoundsInHardware = pattern(thread.LoadGlobal, (load, rewrite) => {
  const { tensor, offset, mask, fill, result } = load;
  const { facts, parameter } = block.describeTensor(tensor);
  const width = parameter.dtype.bits / 8;
  // A tensor is aligned beyond its elements only if its strides are positive, and so no offset is negative.
  if (!mask || !Object.is(Number(fill ?? 0), 0) || !facts || facts.wide || facts.alignment <= width) return;
  const { mul, select } = arithmetic(rewrite);
  const checked = select(mask, mul(offset, width), bufferRange | 0);
  rewrite.replace(load, rewrite.value(BufferLoad, { tensor, offset: checked }, result.type));
});

/** The values of DPP_CTRL, in each manual's "Data Parallel Primitives". */
const quadXor = (mask: number): number => [0, 1, 2, 3].reduce((code, lane) => code | ((lane ^ mask) << (2 * lane)), 0);
const rowRotateRight = (lanes: number): number => 0x120 + lanes;
const rowHalfMirror = 0x141;
const rowXor = (mask: number): number => 0x160 + mask;

/** CDNA lacks `rowXor`. There, half a turn of a row flips bit 3, and a mirror of each half flips bits 0 to 2. */
function controlsFor(mask: number, architecture: Architecture): number[] | undefined {
  if (mask < 4) return [quadXor(mask)];
  if (isRdna(architecture)) return mask < 16 ? [rowXor(mask)] : undefined;
  return mask === 4 ? [rowHalfMirror, quadXor(3)] : mask === 8 ? [rowRotateRight(8)] : undefined;
}

function exchange(builder: Builder, source: Value, mask: number, architecture: Architecture): Value | undefined {
  if (mask === 16 && isRdna(architecture)) return builder.value(SwapRows, { source });
  return controlsFor(mask, architecture)?.reduce(
    (moved, control) => builder.value(Dpp, { source: moved, control }),
    source,
  );
}

/** shuffle → moves within the ALU. What is left is a ds_bpermute, and a trip through the LDS's crossbar. */
const shuffleInRegisters = (architecture: Architecture): Pattern =>
  pattern(thread.Shuffle, (shuffle, rewrite) => {
    if (elementOf(shuffle.source.type).bits < 32) return;
    const moved = exchange(rewrite, shuffle.source, shuffle.mask, architecture);
    if (moved) rewrite.replace(shuffle, moved);
  });

export const selectionsFor = (architecture: Architecture): Pattern[] => [
  checkBoundsInHardware,
  shuffleInRegisters(architecture),
];
