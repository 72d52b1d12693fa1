/** The source of a kernel is found and read however it is saved and run. */
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { inProject, Workspace } from "./workspace.ts";

const workspace = new Workspace();
mkdirSync(workspace.path("node_modules"));
symlinkSync(inProject(""), workspace.path("node_modules/tilewright"));

/** On its first line a size is tested, which is right only if it is static. On its third, a predicate is. */
const kernels = `\
const sized = (size) => kernel("größe_📏".slice(0, 2), { y: T.output(f32, [size]) }, ({ y }, { N }) => { for (const _ of T.grid([1])) y.at(0).set(N === 1 ? 7 : 0); });
const either = () => kernel("either", { y: T.output(f32, [4]) }, ({ y }) => { for (const _ of T.grid([1])) {
  /* größer 📏 */ const v = T.iota([4]); y.set((v.lt(1) || v.gt(2)).select(1, 0));
} });
`;
const runs = `\
for (const run of [() => sized(T.static("N"))({ N: 1 }, cpu), () => sized("N")({ N: 1 }, cpu), () => either()({}, cpu)])
  try { console.log(run().y.toArray()[0]); } catch ({ location, notes }) { console.log(location.line, notes[0]); }
`;
const names = "{ cpu, f32, kernel, T }";
const esm = `import ${names} from "tilewright"; ${kernels}${runs}`;
const cjs = `import("tilewright").then((${names}) => { ${kernels}${runs}});`;
const fromWindows = (text: string) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
const expected = "7\n1 write a.eq(b) for a === b\n3 write p.or(q) for p || q\n";

const [node, tsx] = [process.execPath, inProject("node_modules/.bin/tsx")];

test.each([
  ["plain.mjs", node, esm],
  ["windows.mjs", node, fromWindows(esm)],
  ["windows.cjs", node, fromWindows(cjs)],
  ["größe(1).mts", tsx, fromWindows(esm)],
  ["common.ts", tsx, esm],
])("%s", (name, command, text) => {
  workspace.write(name, text);
  expect(workspace.run(name, {}, command)).toMatchObject({ stdout: expected, stderr: "" });
});

test("a minified build, with its source map and without", () => {
  workspace.write("source.mts", esm);
  const { code } = transformSync(esm, { loader: "ts", minify: true, sourcemap: "inline", sourcefile: "source.mts" });
  workspace.write("built.mjs", code);
  expect(workspace.run("--enable-source-maps built.mjs", {}, node).stdout).toBe(expected);
  expect(workspace.run("built.mjs", {}, node).stdout).toBe(expected.replace("\n3", "\n1"));
});

test("under a command", () => {
  workspace.write("kernel.ts", fromWindows(`import ${names} from "tilewright"; ${kernels}export { either };`));
  const { status, stderr } = workspace.run("compile kernel.ts --target sm_90a --emit block");
  expect(status).toBe(1);
  expect(stderr).toMatch(/JavaScript's \|\| takes a traced value as true.*kernel\.ts:3:/s);
  expect(stderr).toContain(readFileSync(workspace.path("kernel.ts"), "utf8").split("\r\n")[2]);
});
