/**
 * The manual's code runs as it says.
 *
 * - A `ts` or `text` block that starts with a file's name is that file.
 * - On a page with a `// →` comment, the `ts` blocks are one program, which prints what those comments say.
 * - A `console` block is commands, each with its output.
 *
 * A block that cannot run here, such as one that needs the reader's own model, is fenced as `ts fragment`.
 */
import { cpSync, symlinkSync } from "node:fs";
import { basename } from "node:path";
import { expect, test } from "vitest";
import { inProject, Workspace } from "../command/workspace.ts";
import { blocksOf, pages, patternOf } from "./pages.ts";

const manual = pages.filter((page) => /^(README|docs)/.test(page));

const files = manual
  .flatMap((page) => [...blocksOf(page, "ts"), ...blocksOf(page, "text")])
  .flatMap((code) => {
    const [, name] = /^\/\/ (\S+\.(?:ts|graph))\n/.exec(code) ?? [];
    return name ? [[name, code]] : [];
  });

const programs = manual.flatMap((page) => {
  const code = blocksOf(page, "ts").join("\n");
  const lines = code.match(/(?<=\/\/ → ).*\n/g);
  return lines ? [{ name: `${basename(page, ".md")}.page.ts`, code, printed: lines.join("") }] : [];
});

const workspace = new Workspace({
  ...Object.fromEntries([...files, ...programs.map(({ name, code }) => [name, code])]),
  "package.json": '{ "type": "module" }',
  "tsconfig.json": JSON.stringify({ extends: inProject("tsconfig.base.json"), include: ["*.ts"] }),
});
symlinkSync(inProject("node_modules"), workspace.path("node_modules"));
cpSync(inProject("examples"), workspace.path("examples"), { recursive: true });

function expectOutput(line: string, shown: string): void {
  const { status, stdout, stderr } = workspace.shell(`NO_COLOR=1 ${line.replace(/^npx /, "")}`);
  expect({ status, output: status === 0 ? stdout : stderr }).toEqual({
    status: shown.startsWith("error:") ? 1 : 0,
    output: expect.stringMatching(patternOf(shown)),
  });
}

test("the examples are found, and type-check", () => {
  const names = [...files.map(([name]) => name), ...programs.map(({ name }) => name)];
  expect(names).toEqual(expect.arrayContaining(["add.ts", "attention.ts", "first.ts", "tile-language.page.ts"]));
  expect(workspace.shell("tsc")).toMatchObject({ status: 0, stdout: "" });
});

test.each(programs)("$name prints what its comments say", ({ name, printed }) => expectOutput(`tsx ${name}`, printed));

const sessions = manual.flatMap((page) => blocksOf(page, "console")).flatMap((text) => text.split(/^\$ /m).slice(1));

// A command ends at the first line that does not end in a backslash.
test.each(sessions.map((text) => text.split(/(?<!\\)\n(.*)/s, 2)))("%s", expectOutput);
