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

/** Matches text as the manual shows it. `…` stands for a part of a line, or on a line of its own for any number of lines. */
export function patternOf(shown: string): RegExp {
  const escaped = shown.replace(/[^\w\s…]/g, "\\$&");
  return new RegExp(`^${escaped.replace(/^…\n/gm, "(?:.*\n)*").replaceAll("…", ".*")}$`);
}
