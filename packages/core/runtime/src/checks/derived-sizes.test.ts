import { expect, test } from "vitest";
import { formulasAmong, withDerivedSizes } from "./derived-sizes.ts";

test("only a formula in the other sizes is derived", () => {
  const sizes = ["K", "H", "K/2", "(K + 1) * H", "ceil(K/32)", "seq-len", "K/", "ceil(K)", "K K", "J/2"];
  expect([...formulasAmong(sizes).keys()]).toEqual(["K/2", "(K + 1) * H", "ceil(K/32)"]);
});

test.each([
  ["K-H-1", { K: 9, H: 3 }, { "K-H-1": 5 }],
  ["2+K*H", { K: 9, H: 3 }, { "2+K*H": 29 }],
  ["floor(K/2)+ceil(K/4)", { K: 9 }, { "floor(K/2)+ceil(K/4)": 7 }],
  ["K-H", { K: 9, "K-H": 2 }, { H: 7 }],
  ["K/H", { K: 12, "K/H": 3 }, { H: 4 }],
  ["K/2+1", { "K/2+1": 5 }, { K: 8 }],
  ["ceil(K/2)", { "ceil(K/2)": 5 }, {}],
])("%s with %o gives %o", (formula, given, derived) => {
  expect(withDerivedSizes({ sizes: ["K", "H", formula] }, given)).toEqual({ ...given, ...derived });
});
