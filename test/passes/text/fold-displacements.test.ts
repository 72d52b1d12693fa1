import { test } from "vitest";
import { expectRewrite } from "./rewrite.ts";

const start = `%lane = thread.id {of = "lane"} : i32`;
const copy = (offset: string) => `%v = thread.load_global %x, ${offset} : f32
  thread.store_global %y, %lane, %v`;
const rewrites = (before: string, after = before) =>
  expectRewrite("fold-displacements", `${start}\n${before}`, `${start}\n${after}`, { launched: true });

test("an offset's last constant is added in 64 bits", () => {
  rewrites(
    `%at = arith.add %lane, %c8_i32 : i32
     ${copy("%at")}`,

    `%wide = arith.cast %lane {to = i64} : i64
     %eight = arith.constant {value = 8n} : i64
     %at = arith.add %wide, %eight : i64
     ${copy("%at")}`,
  );
});

test.each([
  ["is no constant", "%lane"],
  ["is so great that the rest may have wrapped", "%c1073741824_i32"],
])("a sum stays if its last term %s", (_, term) => {
  rewrites(`%at = arith.add %lane, ${term} : i32
    ${copy("%at")}`);
});
