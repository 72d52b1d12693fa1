import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { inProject } from "../command/workspace.ts";
import { pages, read } from "./pages.ts";

const anchorsOf = (page: string): string[] =>
  (read(page).match(/(?<=^#+ ).*/gm) ?? []).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each(pages)("each link of %s leads to a file, and to a heading in it", (page) => {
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
});
