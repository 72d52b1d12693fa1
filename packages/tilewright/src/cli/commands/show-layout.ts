import { type Digit, inputs, type Layout } from "@dialect/gpu-layout";
import { drawSvg, drawText } from "../../layouts/draw.ts";
import { readLayout } from "../../layouts/read.ts";

export interface ShowFlags {
  readonly shape?: readonly number[];
  readonly svg?: boolean;
  readonly json?: boolean;
}

export function showLayout(text: string, { shape, svg, json }: ShowFlags): void {
  const layout = readLayout(text, shape);
  const isColoured = process.stdout.isTTY && process.stdout.hasColors();
  console.log(json ? JSON.stringify(basesOf(layout)) : svg ? drawSvg(layout) : drawText(layout, isColoured));
}

/** The form that Triton gives a linear layout. It has no odd digits, so those keep their radix beside them. */
export function basesOf(layout: Layout): Record<string, (Digit | Digit["basis"])[]> {
  const listed = inputs.filter((input) => input !== "offset" || layout.size(input) > 1);
  return Object.fromEntries(
    listed.map((input) => [input, layout.digits(input).map((digit) => (digit.radix === 2 ? digit.basis : digit))]),
  );
}
