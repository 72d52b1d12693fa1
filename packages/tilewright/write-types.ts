import { writeFileSync } from "node:fs";
import { inProject } from "./bundling.ts";
import { declarations } from "./declarations.ts";

for (const [name, text] of await declarations()) writeFileSync(inProject(`packages/tilewright/dist/${name}`), text);
