/** Writes what the package ships and a clone does not need: the types, and the libraries of the examples. */
import { writeFileSync } from "node:fs";
import { bundleBeside, inProject } from "./bundling.ts";
import { declarations } from "./declarations.ts";

for (const [name, text] of await declarations()) writeFileSync(inProject(`packages/tilewright/dist/${name}`), text);
await bundleBeside(inProject("examples/support/huggingface.mts"));
