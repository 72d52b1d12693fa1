import { expect, test } from "vitest";
import { libraryEntries } from "../../packages/tilewright/bundling.ts";
import { declarations } from "../../packages/tilewright/declarations.ts";

const files = await declarations();
const text = [...files]
  .sort()
  .map(([name, code]) => `// ${name}\n${code}`)
  .join("\n");

// After a deliberate change, `pnpm exec vitest run test/package --update` rewrites the report.
test("the public API is the one in the report", async () => {
  const report = text.replace(/^ *\/\*\*.*?\*\/\n/gms, "").replace(/\n+/g, "\n");
  await expect(report).toMatchFileSnapshot("../../packages/tilewright/api-report.txt");
});

test("its types need no other package, but for those of ONNX Runtime's own API", () => {
  const importing = [...files].filter(([, code]) => /(?:from|import) ?\(?['"][^.]/.test(code));
  expect(importing.map(([name]) => name)).toEqual(["onnxruntime.d.ts"]);
});

test("each export has TSDoc, but for the element types whose names say it all", () => {
  const lists = Object.keys(libraryEntries).flatMap((name) =>
    files.get(`${name}.d.ts`)?.match(/(?<=^export .*\{ ).*(?= \})/gm),
  );
  const names = lists.flatMap((list) => list?.replaceAll("type ", "").split(", ") ?? []);
  const isDocumented = (name: string): boolean => new RegExp(`\\*/\\n[a-z ]+ ${name}\\b`).test(text);
  expect(names).toContain("loadModel");
  expect(names.filter((name) => !isDocumented(name) && !/^[iuf]\d+$|^f8e5m2/.test(name))).toEqual([]);
});
