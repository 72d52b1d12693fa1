import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { page, withOperators } from "../../scripts/list-onnx-operators.ts";

test("the docs list the importer's operators", () => {
  const text = readFileSync(page, "utf8");
  expect(text, "run scripts/list-onnx-operators.ts").toBe(withOperators(text));
});
