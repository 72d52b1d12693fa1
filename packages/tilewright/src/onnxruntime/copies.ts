/** Each copy of onnxruntime-common has a list of back ends of its own, and onnxruntime-node takes a copy in CommonJS. */
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { attempt } from "@core/runtime";
import type { Api } from "./tensors.ts";

const ways = [["onnxruntime-node"], ["@huggingface/transformers", "onnxruntime-node"], []];

/** Those that the program has loaded, and those that it or its onnxruntime-node would load. */
export function otherCopies(): Api[] {
  const load = createRequire(import.meta.url);
  const starts = [import.meta.url, join(process.cwd(), "program.js"), resolve(process.argv[1] ?? "")];
  const found = starts.flatMap((start) =>
    ways.map((way) =>
      attempt(() => [...way, "onnxruntime-common"].reduce((from, name) => createRequire(from).resolve(name), start)),
    ),
  );
  const loaded = Object.keys(load.cache).filter((file) => /onnxruntime-common.dist.cjs.index\.js$/.test(file));
  const files = new Set([...loaded, ...found.flatMap((file) => (file.missing === undefined ? [file.value] : []))]);
  return [...files].map((file) => load(file));
}
