/** Every kernel that `examples/` exports, with the sizes to check it at. */
import { readdirSync } from "node:fs";
import { isKernel, type Kernel } from "@frontend/tracer";

export type Sizes = Readonly<Record<string, number>>;

const folder = new URL("../examples/", import.meta.url);
const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter(
  (file) => /^(block\/)?[\w-]+\.ts$/.test(file) && file !== "embed.ts",
);
const modules: object[] = await Promise.all(files.map((file) => import(new URL(file, folder).href)));
export const examples = modules.flatMap(Object.entries).flatMap(([name, exported]) => {
  const made: unknown = typeof exported === "function" && !isKernel(exported) ? exported() : exported;
  return isKernel(made) ? [{ name, example: made, examples: (made.options.examples ?? []) as readonly Sizes[] }] : [];
});

export const needsHopper: readonly string[] = ["specialisedMatmul"];

export const staticOf = (example: Kernel, sizes: Sizes): Sizes =>
  Object.fromEntries(example.signature.staticSizes.map((name) => [name, sizes[name]]));

/** The static sizes of its examples, once each. Attention's are the head sizes 64, 80, 96 and 128. */
export function tracedSizes(example: Kernel): Sizes[] {
  const all = (example.options.examples ?? []).map((sizes) => staticOf(example, sizes));
  return [...new Map(all.map((own) => [JSON.stringify(own), own])).values()];
}
