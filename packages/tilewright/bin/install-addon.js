// A clone has nothing to install before its first build, which makes the addon too.
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

const isClone = existsSync(fileURLToPath(new URL("../src", import.meta.url)));
if (!isClone) await import("../dist/install-addon.mjs");
