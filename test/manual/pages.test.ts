/** The manual's code runs as it says, and its links lead somewhere. */
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { inProject, Workspace } from "../command/workspace.ts";

const read = (page: string): string => readFileSync(inProject(page), "utf8");

const blocksOf = (page: string, language: string): string[] =>
  read(page).match(new RegExp(`(?<=^\`\`\`${language}\n).*?(?=^\`\`\`)`, "gms")) ?? [];

describe("the tutorial and the README", () => {
  const pages = ["docs/tutorial.md", "README.md"];
  // A block that starts with a file's name is that file.
  const files = pages
    .flatMap((page) => blocksOf(page, "ts"))
    .flatMap((code) => {
      const [, name] = /^\/\/ (\S+\.ts)\n/.exec(code) ?? [];
      return name ? [[name, code]] : [];
    });
  const workspace = new Workspace({
    ...Object.fromEntries(files),
    "package.json": '{ "type": "module" }',
    "tsconfig.json": JSON.stringify({ extends: inProject("tsconfig.base.json"), include: ["*.ts"] }),
  });
  symlinkSync(inProject("node_modules"), workspace.path("node_modules"));

  function shell(line: string): { status: number | null; output: string } {
    const [, command, args] = /^npx (\S+)(.*)/.exec(line) ?? [];
    const { status, stdout, stderr } = workspace.run(
      args,
      { NO_COLOR: "1" },
      inProject(`node_modules/.bin/${command}`),
    );
    return { status, output: status === 0 ? stdout : stderr };
  }

  test("their files type-check", () => {
    expect(files.map(([name]) => name)).toEqual(expect.arrayContaining(["add.ts", "attention.ts", "first.ts"]));
    expect(workspace.run("", {}, inProject("node_modules/.bin/tsc"))).toMatchObject({ status: 0, stdout: "" });
  });

  const sessions = pages.flatMap((page) => blocksOf(page, "console")).flatMap((text) => text.split(/^\$ /m).slice(1));

  test.each(sessions.map((text) => text.split(/\n(.*)/s, 2)))("%s", (line, shown) => {
    const pattern = shown.replace(/[^\w\s…]/g, "\\$&").replaceAll("…", ".*");
    const status = shown.startsWith("error:") ? 1 : 0;
    expect(shell(line)).toEqual({ status, output: expect.stringMatching(new RegExp(`^${pattern}$`, "s")) });
  });
});

const pages = [
  "README.md",
  "CONTRIBUTING.md",
  "benchmarks/README.md",
  ...readdirSync(inProject("docs")).map((name) => `docs/${name}`),
];

const anchorsOf = (page: string): string[] =>
  (read(page).match(/(?<=^#+ ).*/gm) ?? []).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each(pages.filter((page) => page.endsWith(".md")))(
  "each link of %s leads to a file, and to a heading in it",
  (page) => {
    const links =
      read(page)
        .replace(/^```.*?^```|`[^`\n]*`/gms, "")
        .match(/(?<=\]\()(?!https?:)[^)]+/g) ?? [];
    const broken = links.filter((link) => {
      const [path, anchor] = link.split("#");
      const file = path ? join(dirname(page), path) : page;
      return !existsSync(inProject(file)) || (anchor !== undefined && !anchorsOf(file).includes(anchor));
    });
    expect(broken).toEqual([]);
  },
);
