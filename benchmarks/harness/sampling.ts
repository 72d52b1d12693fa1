/** Compares a few rows of a large result with float64. */
import { summarizeTimes } from "@core/runtime";
import type { Check, Problem } from "./problem.ts";

/** The rows are shared out among a problem's results. */
const [sampledRows, sampledColumns] = [24, 256];

/** The first row, the last, and others that the golden ratio scatters between them. */
function rowsToSample(height: number, count: number): number[] {
  const scattered = Array.from({ length: count - 1 }, (_, at) => Math.floor(((at * 0.6180339887) % 1) * height));
  return [...new Set([height - 1, ...scattered])];
}

/** Each sampled row's ‖error‖ / ‖expected‖. */
function errorsOf({ output, expectedRow, hasFaintRows }: Check, count: number): number[] {
  const width = output.shape[output.shape.length - 1];
  const rows = output.reshape([output.size / width, width]);
  const step = Math.ceil(width / sampledColumns);
  const samples = rowsToSample(rows.shape[0], count).map((row, at) => {
    const coordinates = output.shape
      .slice(0, -1)
      .map((extent, axis) => Math.floor((row * width) / output.strides[axis]) % extent);
    // Columns are counted from the end, where a tile may be ragged.
    const columns = Array.from(
      { length: Math.floor(width / step) },
      (_, n) => width - 1 - n * step - ((at + n) % step),
    );
    const [expected, actual] = [columns.map(expectedRow(coordinates)), rows.slice(0, row, row + 1).toArray()];
    const errors = columns.map((column, n) => Number(actual[column]) - expected[n]);
    return { error: Math.hypot(...errors), norm: Math.hypot(...expected) };
  });
  const faint = hasFaintRows ? summarizeTimes(samples.map(({ norm }) => norm)).median / 16 : 0;
  return samples.map(({ error, norm }) => error / Math.max(norm, faint));
}

/** Runs once, and gives the greatest relative error of a sampled row. It is NaN if one was not written. */
export function sampledError({ checks }: Problem, run: () => void): number {
  // All ones is a NaN in every float type.
  for (const { output } of checks) output.device.fill(output.storage, 0, output.storage.byteLength, 0xff);
  run();
  return Math.max(...checks.flatMap((check) => errorsOf(check, Math.ceil(sampledRows / checks.length))));
}
