/** An exported kernel holds two variants: the fast one, and a general one for the calls that are not aligned or pass 32 bits. */
import { elementOf, isNarrow, isNumeric, Refusal, type Value } from "@core/ir";
import { factsOf, narrowBytes, narrowLimit, rowMajorStrides, type TensorFacts, type Variant } from "@core/runtime";
import { describeTensor, type ProgramOp } from "../ir/block/program.ts";
import { lower } from "../passes/stages.ts";
import type { Target } from "../target/target.ts";
import { bytesEach, tensorsOf } from "./launches.ts";

/** The best that can hold, which is where every named size is a multiple of 16. */
export function bestFacts(tensor: Value): TensorFacts {
  const shape = describeTensor(tensor).sizes.map((size) => (typeof size === "number" ? size : 16));
  const { unitAxis, alignment } = factsOf({ shape, strides: rowMajorStrides(shape), offset: 0 }, bytesEach(tensor));
  return { unitAxis, alignment, wide: false };
}

/** The most elements that the fast variant takes. */
export const mostElements = (tensor: Value): number => Math.min(narrowLimit, narrowBytes / bytesEach(tensor));

export const stemOf = ({ symbol }: ProgramOp): string => symbol.replace(/\W/g, "_").slice(0, 48);

function checkScalars({ body }: ProgramOp): void {
  const values = [...body.arguments, ...body.operations.flatMap((op) => op.results)];
  const narrow = values.find(({ type }) => type.kind === "scalar" && isNumeric(type) && isNarrow(elementOf(type)));
  if (narrow)
    throw new Refusal(
      `this kernel has a scalar of ${elementOf(narrow.type).name} outside its grids, and C has no such arithmetic`,
      {
        location: narrow.producer?.location,
        notes: ["take a scalar of 32 bits, and convert it inside the grid"],
      },
    );
}

export interface Variants {
  /** Each lowered, with its name. The fast one is first. */
  readonly lowered: readonly (readonly [name: string, program: ProgramOp])[];
  /** Set if there is only the fast one, as for a kernel that states its own bulk copies. */
  readonly whyNotGeneral?: string;
}

export function variantsOf(source: ProgramOp, target: Target): Variants {
  function variantOf(name: string, variant: Variant): Variants["lowered"][number] {
    // Kernels have C linkage, so a namespace does not tell them apart.
    const renamed = source.clone();
    renamed.update({ symbol: `${stemOf(source)}_${name}` });
    const { program } = lower(renamed, variant, target);
    if (program.messages)
      throw new Refusal(`${source.symbol} prints or asserts, and only Tilewright's own runtime can report that`, {
        location: program.messages[0].location,
      });
    checkScalars(program);
    return [name, program];
  }

  const tensors = tensorsOf(source);
  const aligned = variantOf("aligned", tensors.map(bestFacts));
  const anyTensors = tensors.map((tensor) => ({
    ...bestFacts(tensor),
    alignment: bytesEach(tensor),
    wide: true,
    long: true,
  }));
  try {
    return { lowered: [aligned, variantOf("general", anyTensors)] };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const whyNotGeneral = `each tensor and its rows must be aligned to 16 bytes, with 1 to 2^30 elements, since otherwise ${error.reason}`;
    return { lowered: [aligned], whyNotGeneral };
  }
}
