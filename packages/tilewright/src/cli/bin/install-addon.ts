/** Runs once the package is installed. The addon that it brings suits the machine that packed it, and any other builds its own. */
import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";

const nearby = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const [addon, sources] = [nearby("tilewright.node"), nearby("../../../native/")];

// Another process tries it, since a library of the wrong kind may end the one that loads it.
const loads = spawnSync(process.execPath, ["--eval", "require(process.argv[1])", addon]).status === 0;

if (!loads) {
  rmSync(addon, { force: true });
  if (process.platform === "linux") {
    const npm = (...args: string[]) => spawnSync("npm", args, { cwd: sources, stdio: "inherit" });
    npm("install", "--include=dev", "--no-package-lock", "--ignore-scripts", "--global=false", "--prefix", sources);
    npm("exec", "--no", "--prefix", sources, "--", process.execPath, nearby("build-addon.mjs"));
    const built = `${sources}build/Release/tilewright.node`;
    if (existsSync(built)) copyFileSync(built, addon);
    for (const folder of ["build", "node_modules"]) rmSync(sources + folder, { recursive: true, force: true });
  }
  if (!existsSync(addon))
    console.error("tilewright has no native addon here, so no card can be used, and the cpu device is slow.");
}
