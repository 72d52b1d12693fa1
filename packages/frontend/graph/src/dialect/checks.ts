/** What a run is rejected with, when a `graph.check` fails. */
import { elementOf, isFloat, type Location, Refusal, type Scalar } from "@core/ir";
import { plus, type Size } from "../sizes/size.ts";
import type { CheckOp } from "./ops.ts";
import { originOf } from "./origin.ts";

/** All that a check's message needs, as plain data, which a compiled model stores. */
export interface CheckSite<Extent extends Size = number> {
  /** A model's node, or else a line. */
  readonly subject?: string;
  readonly location?: Location;
  /** Of the axis that is indexed. Left out, the check is of a rounding to f16. */
  readonly extent?: Extent;
}

export function siteOf(check: CheckOp): CheckSite<Size> {
  const subject = originOf(check)?.subject;
  const at = subject === undefined ? check.location : undefined;
  return {
    subject,
    location: at && { file: at.file, line: at.line, column: at.column },
    extent: isFloat(elementOf(check.result.type)) ? undefined : plus(check.greatest, 1),
  };
}

export const evaluatedSite = (site: CheckSite<Size>, of: (size: Size) => number): CheckSite => ({
  ...site,
  extent: site.extent && of(site.extent),
});

export function rejection({ subject, location, extent }: CheckSite, offender: Scalar): Refusal {
  const [reason, advice] =
    extent === undefined
      ? ["a value passes 65504, the largest that f16 holds", "use the option bf16, which has the range of f32"]
      : [
          `index ${offender} is out of range for an axis of ${extent}`,
          `its last index is ${extent - 1}; check the inputs from which the indices come, such as token ids and positions`,
        ];
  return new Refusal(subject === undefined ? reason : `${subject}: ${reason}`, { location, notes: [advice] });
}
