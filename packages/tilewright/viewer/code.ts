/** Listings of TypeScript, IR and C++, which are alike enough for one set of colours. */
import { type Child, html } from "./elements.ts";
import { linkTo } from "./route.ts";

const tokens = new RegExp(
  [
    /(?<comment>\/\/.*|^\s*\/?\*[* /].*)/,
    /(?<string>"(?:[^"\\]|\\.)*")/,
    /(?<layout>#L\d+)/,
    /(?<value>%\w+)/,
    /(?<operation>\b(?:arith|block|flow|graph|tile|schedule|thread|cuda|hip)\.[a-z_]+\b(?!\())/,
    /(?<keyword>\b(?:const|let|for|of|if|else|do|while|return|function|import|export|from|template|struct|extern|asm|void)\b)/,
    /(?<number>\b\d[\d_]*(?:\.\d+)?\b)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

function coloured(line: string, linksLayouts: boolean): Child[] {
  const parts: Child[] = [];
  let end = 0;
  for (const { 0: text, index, groups = {} } of line.matchAll(tokens)) {
    const kind = Object.keys(groups).find((name) => groups[name] !== undefined);
    const href = kind === "layout" && linksLayouts && linkTo({ view: "layouts", layout: Number(text.slice(2)) });
    parts.push(line.slice(end, index), html(`${href ? "a" : "span"}.${kind}`, { href }, text));
    end = index + text.length;
  }
  return [...parts, line.slice(end)];
}

interface Decoration {
  readonly at?: string | null;
  /** How much of what is beside it comes from this line, from 0 to 1. */
  readonly share?: number;
  readonly title?: string;
}

export const code = (
  lines: readonly string[],
  decorate: (at: number) => Decoration = () => ({}),
  linksLayouts = false,
): HTMLElement =>
  html(
    "div.code",
    {},
    lines.map((line, number) => {
      const { at, share, title } = decorate(number);
      const gutter = html("span.gutter", { "--share": share, title }, `${number + 1}`);
      return html(
        share === 0 ? "div.line.unused" : "div.line",
        { "data-at": at },
        gutter,
        coloured(line, linksLayouts),
      );
    }),
  );
