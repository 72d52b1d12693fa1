import { readdirSync, readFileSync } from "node:fs";
import { inProject } from "../command/workspace.ts";

export const pages: readonly string[] = [
  "README.md",
  "CONTRIBUTING.md",
  "benchmarks/README.md",
  ...readdirSync(inProject("docs")).map((name) => `docs/${name}`),
].filter((page) => page.endsWith(".md"));

export const read = (page: string): string => readFileSync(inProject(page), "utf8");

/** The code blocks whose fence says just `info`. */
export const blocksOf = (page: string, info: string): string[] =>
  read(page).match(new RegExp(`(?<=^\`\`\`${info}\n).*?(?=^\`\`\`)`, "gms")) ?? [];

/** The source of a regular expression for text as the manual shows it, where `…` stands for what is left out. */
export const patternOf = (shown: string): string => shown.replace(/[^\w\s…]/g, "\\$&").replaceAll("…", ".*");
