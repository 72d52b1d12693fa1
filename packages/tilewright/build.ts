import { fileURLToPath } from "node:url";
import { bundleCommand } from "./bundling.ts";

await bundleCommand(fileURLToPath(new URL("dist", import.meta.url)));
