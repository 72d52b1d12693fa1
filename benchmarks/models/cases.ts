/** The models that are timed whole, and how. */
import type { Device } from "tilewright";

const cases = (
  [
    ["MiniLM", 1, 128],
    ["MiniLM", 64, 128],
    ["BERT-base", 1, 128],
    ["BERT-base", 32, 384],
    ["GPT-2", 1, 512],
    ["Llama-135M", 1, 512],
    ["ViT-B", 32, 224],
    ["ResNet-50", 1, 224],
    ["ResNet-50", 64, 224],
  ] as const
).map(([model, batch, size]) => ({ name: `${model} ${batch}x${size}`, model, batch, size }));

export const timing = { runs: 40, warmups: 5 };

/** Those that the command's patterns match. */
export const chosenModels = (): typeof cases =>
  cases.filter(({ name }) => new RegExp(process.argv.slice(2).join("|")).test(name));

/** Of a run and a wait, in milliseconds. */
export function wallTimes(queue: () => unknown, device: Device): number[] {
  const once = (): number => {
    const start = performance.now();
    queue();
    device.synchronize();
    return performance.now() - start;
  };
  return Array.from({ length: timing.warmups + timing.runs }, once).slice(timing.warmups);
}
