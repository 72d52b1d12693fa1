/** Part of the linter: no folder imports one that imports it, directly or through others, and none is a heap. */
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const mostFiles = 20;

const sources = execFileSync("git", ["ls-files", "--cached", "--others", "--exclude-standard"], { encoding: "utf8" })
  .split("\n")
  .filter(
    (file) => /^(packages|benchmarks|native|scripts|examples)\/.*\.(m?ts|py|cc|h)$/.test(file) && existsSync(file),
  )
  .filter((file) => !/\.(test|fixture)\.ts$/.test(file));

/** A file that only passes names on is the face of its folder and of those inside it. */
const isFace = (file: string): boolean => !/^(import|const|function) /m.test(readFileSync(file, "utf8"));

/** For each folder, the others that it imports, and a file that does. */
const imports = new Map<string, Map<string, string>>();
const sizes = new Map<string, number>();
for (const file of sources) {
  const folder = dirname(file);
  const own = imports.get(folder) ?? new Map<string, string>();
  imports.set(folder, own);
  sizes.set(folder, (sizes.get(folder) ?? 0) + 1);
  for (const [, path] of isFace(file)
    ? []
    : readFileSync(file, "utf8").matchAll(/(?:from |import\()"(\.[^"]+\.m?ts)"/g)) {
    const imported = join(folder, path);
    if (dirname(imported) !== folder) own.set(dirname(imported), file);
  }
}

/** The files by which the shortest chain of imports leads from a folder back to it. */
function cycleThrough(start: string): string[] | undefined {
  const chains = new Map<string, string[]>([[start, []]]);
  for (const [folder, chain] of chains) {
    for (const [next, file] of imports.get(folder) ?? []) {
      if (next === start) return [...chain, file];
      if (!chains.has(next)) chains.set(next, [...chain, file]);
    }
  }
  return undefined;
}

const faults = [...sizes].flatMap(([folder, size]) => {
  const cycle = cycleThrough(folder);
  return [
    ...(size > mostFiles ? [`${folder} has ${size} source files, and may have ${mostFiles}`] : []),
    ...(cycle ? [`${folder} is in a cycle of imports: ${cycle.join(" → ")}`] : []),
  ];
});
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
