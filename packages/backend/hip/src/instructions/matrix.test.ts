import { type Layout, range, type SynchronousIssue } from "@dialect/gpu-layout";
import { describe, expect, test } from "vitest";
import { architectures } from "../hardware/architecture.ts";
import { hasTables, type Placement, tableOf } from "./calculator.fixture.ts";
import { catalogue } from "./catalogue.ts";
import { mmaInstructionsOf } from "./matrix.ts";

/** What a layout keeps in each register, by the place that the instruction takes that register to have. */
const contents = (layout: Layout, { lanes }: Placement): [place: readonly number[], element: number[]][] =>
  lanes.flatMap((items, lane) =>
    items.map((place, register): [readonly number[], number[]] => [place, layout.apply({ lane, register })]),
  );

describe.skipIf(!hasTables).each(architectures)("by ../shared/layouts/amd-matrix.json, on $name", (architecture) => {
  const { family } = architecture;
  const known = catalogue[family].flatMap(({ mnemonic, element, k }) => {
    const unit = mmaInstructionsOf(architecture).find((each) => each.k === k && each.elements.includes(element));
    const table = tableOf(family, mnemonic);
    return table && unit ? [{ mnemonic, type: element.name, unit, table }] : [];
  });

  test.each(known)(
    "$mnemonic of $type sums each element of a result over its own row and column",
    ({ unit, table }) => {
      // The operands are swapped: b is the instruction's A.
      const asA = contents((unit.issue as SynchronousIssue).b, table.A);
      const asB = contents(unit.a, table.B);
      for (const [[i, j], [row, column]] of contents(unit.accumulator(16), table.D)) {
        const terms = asA.flatMap(([[aRow, aStep], fromB]) =>
          aRow !== i
            ? []
            : asB.flatMap(([[bStep, bColumn], fromA]) =>
                bStep === aStep && bColumn === j ? [`a[${fromA}] b[${fromB}]`] : [],
              ),
        );
        expect(new Set(terms)).toEqual(new Set(range(unit.k).map((k) => `a[${row},${k}] b[${k},${column}]`)));
      }
    },
  );
});
