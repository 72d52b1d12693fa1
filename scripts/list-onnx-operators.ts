/** Writes the importer's operators into docs/onnx.md: `pnpm exec tsx scripts/list-onnx-operators.ts`. */
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { families } from "../packages/frontend/graph/src/onnx/operator-table.ts";

export const page = new URL("../docs/onnx.md", import.meta.url);

const wrapped = (line: string): string => line.replace(/(.{1,118})(?: |$)/g, "$1\n  ").trimEnd();

/** The page, with the list as it should be. */
export function withOperators(text: string): string {
  const items = Object.entries(families).map(([family, table]) =>
    wrapped(`- **${family}:** ${Object.keys(table).sort().join(", ")}`),
  );
  const [before, , after] = text.split(/(?<=<!-- operators -->\n)|(?=<!-- end of operators -->)/);
  return `${before}\n${items.join("\n")}\n\n${after}`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(page, withOperators(readFileSync(page, "utf8")));
