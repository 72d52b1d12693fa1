import { expect, test } from "vitest";
import { doubling, inProject, scaleModule, Workspace } from "./workspace.ts";

const workspace = new Workspace({
  "scale.ts": scaleModule(doubling),
  "two.ts": `export { scale, scale as again } from "./scale";\nexport const size: number = 3;\nexport class Other {}`,
  "none.mjs": "export const helper = (x) => x;",
  "syntax.ts": "// first\nconst = 3;",
  "lonely.mjs": 'import "./absent.mjs";',
  "throws.ts": "interface Erased {\n  field: number;\n}\nthrow new RangeError('mine');",
  "traps.ts": `type Erased = number;\n${scaleModule("{}", "at * 2")}`,
  "broken.ir": "// first\nblock.programme",
  "loads.mjs": 'import { register } from "node:module";\nregister("./logs.mjs", import.meta.url);',
  "logs.mjs": `import { writeSync } from "node:fs";
    export async function load(url, context, next) {
      const loaded = await next(url, context);
      if (String(loaded.source).includes("block.program")) writeSync(2, "the compiler is loaded");
      return loaded;
    }`,
});

test("--help lists the commands, and does not load the compiler", () => {
  const spying = { NODE_OPTIONS: `--import ${workspace.path("loads.mjs")}` };
  const { status, stdout, stderr } = workspace.run("--help", spying);
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  for (const name of ["run", "compile", "verify", "check", "bench", "tune", "doctor"])
    expect(stdout).toContain(`  ${name} `);
  expect(workspace.run("doctor", spying).stderr).toContain("the compiler is loaded");
});

test.each([
  "",
  "launch scale.ts",
  "run",
  "compile scale.ts",
  "compile scale.ts --target sm_80 --emit sass",
  "compile scale.ts --target sm_80 --emit ptx --json",
  "verify scale.ts --dim N",
  "verify scale.ts --dim N=-1",
  "run scale.ts --input x=a.npy --input x=b.npy",
  "bench scale.ts --runs 0",
])("`%s` is wrong usage", (line) => {
  expect(workspace.run(line)).toEqual({ status: 2, stdout: "", stderr: expect.stringMatching(/^(error|Usage): /) });
});

test.each([
  ["absent.ts", "absent.ts: no such file"],
  [".", ".: this is not a file"],
  ["none.mjs", "none.mjs exports no kernel\n  note: its exports are helper"],
  ["two.ts", "two.ts exports several kernels: again, scale\n  note: pick one, as in two.ts#again"],
  ["two.ts#size", "two.ts exports no kernel named size"],
  ["syntax.ts", "--> syntax.ts:2:7\n2 | const = 3;"],
  ["lonely.mjs", "lonely.mjs cannot be loaded"],
  ["traps.ts", "--> traps.ts:6:"],
  ["broken.ir", 'there is no op "block.programme"\n  --> broken.ir:2:1'],
  ["scale.ts --dim M=3", "scale has no size named M"],
  ["scale.ts --target sm_70", 'there is no target "sm_70"'],
])("%s is refused, with no stack", (operands, reason) => {
  const { status, stdout, stderr } = workspace.run(`compile --target sm_80 --emit tile ${operands}`);
  expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
  expect(stderr).toMatch(/^error: /);
  expect(stderr).toContain(reason);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test("an error of the module's own shows its own line", () => {
  expect(workspace.run("verify throws.ts")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("throws.ts:4:7"),
  });
});

test("FILE#name picks one kernel", () => {
  expect(workspace.run("verify two.ts#again --device cpu").stdout).toMatch(
    /^PASS again N=5 .*\nPASS again .*\n2 passed/,
  );
});

test("doctor says what is missing, and succeeds", () => {
  const { status, stdout } = workspace.run("doctor", { TILEWRIGHT_ADDON: "absent.node" });
  expect(status).toBe(0);
  expect(stdout).toMatch(/^NVRTC +missing: .*absent\.node/m);
  expect(stdout).toMatch(/^auto +cpu$/m);
});

test("the bundles need no node_modules", () => {
  const bundling = workspace.run(`${inProject("scripts/bundle.ts")} bundle`, {}, inProject("node_modules/.bin/tsx"));
  expect(bundling).toMatchObject({ status: 0, stderr: "" });
  const node = (line: string): string => workspace.run(line, { NODE_PATH: "" }, process.execPath).stdout;
  expect(node("bundle/command/tilewright.mjs verify bundle/examples/matmul.mjs --device cpu")).toContain(
    "passed, 0 failed",
  );
  expect(node("bundle/cases.mjs cpu ^fused")).toMatch(/^[1-9]\d* passed, 0 failed\n$/);
});
