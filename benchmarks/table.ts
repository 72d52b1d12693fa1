import type { Row } from "./benchmark.ts";

const formatTime = (milliseconds: number): string =>
  milliseconds < 10 ? `${(milliseconds * 1000).toFixed(1)} µs` : `${milliseconds.toFixed(0)} ms`;

function line(name: string, figures: readonly string[], peer: string, remarks: string): string {
  const cells = [name.padEnd(40), ...figures.map((figure) => figure.padStart(9)), peer.padEnd(6), remarks];
  return cells.join("  ").trimEnd();
}

export const heading: string = line("case", ["ours", "TFLOP/s", "theirs", "TFLOP/s", "speed"], "peer", "");

/** `speed` is the peer's time over ours, so more than 1 is faster. */
export function formatRow(row: Row): string {
  const options = row.options && Object.keys(row.options).length > 0 ? [JSON.stringify(row.options)] : [];
  if ("failure" in row) return [row.name.padEnd(40), row.failure, ...options].join("  ");
  const { name, ours, theirs, flops, peer, note, report } = row;
  const side = (time: number): string[] => [formatTime(time), flops ? (flops / time / 1e9).toFixed(0) : ""];
  const warnings = report?.kernels.flatMap((kernel) => kernel.warnings) ?? [];
  const remarks = [...options, ...(note ? [note] : []), ...warnings].join("; ");
  return line(name, [...side(ours), ...side(theirs), `${(theirs / ours).toFixed(3)}×`], peer, remarks);
}
