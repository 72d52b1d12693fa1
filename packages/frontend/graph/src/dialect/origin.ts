/** Where an op comes from, if that is a model's file and no line of source. Like any location, it passes to what an op is rewritten as. */
import type { DType, Location, Operation } from "@core/ir";

export class Origin implements Location {
  readonly file = "";
  readonly line = 0;
  readonly column = 0;
  /** As a message names it: `node "/embed/Gather" (Gather)`. */
  readonly subject: string;
  /** The 16-bit float that the file gives the node's result, which is then computed in f32 and may be rounded to that. */
  half: DType | undefined;

  constructor(subject: string, half?: DType) {
    this.subject = subject;
    this.half = half;
  }
}

export const originOf = ({ location }: Operation): Origin | undefined =>
  location instanceof Origin ? location : undefined;

/** The location of one op that does the work of several. */
export function jointLocation(ops: readonly Operation[]): Location | undefined {
  const origins = ops.flatMap((op) => originOf(op) ?? []);
  if (origins.length < ops.length) return ops[0].location;
  const [{ half }] = origins;
  const subjects = new Set(origins.map(({ subject }) => subject));
  return new Origin([...subjects].join(" or "), origins.every((each) => each.half === half) ? half : undefined);
}
