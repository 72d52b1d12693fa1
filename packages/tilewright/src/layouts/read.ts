/** A layout from a user's text: our own `layout<…>`, or lines of a Triton dump. */
import { Parser, Refusal } from "@core/ir";
import { block, inputs, Layout, product } from "@dialect/gpu-layout";
import { TritonAttribute, tritonLayout } from "./triton.ts";

/** A layout's digits are the bits of one 32-bit integer. */
const mostPositions = 2 ** 30;
const deepestNesting = 16;

/** Reads attributes, each perhaps named as in `#mma = …` for later ones to use, and gives the last. */
function readTriton(parser: Parser): TritonAttribute {
  const named = new Map<string, TritonAttribute>();

  function value(depth: number): unknown {
    if (depth > deepestNesting) parser.fail(`the text nests more than ${deepestNesting} deep`);
    if (parser.sees("#")) return attribute(depth + 1);
    if (parser.sees("[")) return parser.list("[", "]", () => value(depth + 1));
    const flag = parser.match(/true|false/y);
    return flag ? flag === "true" : parser.integer();
  }

  function attribute(depth: number): TritonAttribute {
    const mark = parser.mark;
    if (!parser.accept("#ttg.")) {
      const name = parser.token(/#\w+/y, "a layout, such as #ttg.blocked<{…}>");
      return named.get(name) ?? parser.fail(`${name} is not defined: put its line of the dump in front`, mark);
    }
    const kind = parser.word();
    parser.expect("<");
    const fields = parser.list("{", "}", () => {
      const name = parser.word();
      parser.expect("=");
      return [name, value(depth)] as const;
    });
    parser.expect(">");
    return new TritonAttribute(kind, Object.fromEntries(fields));
  }

  for (;;) {
    const name = parser.match(/#\w+(?=\s*=)/y);
    if (name) parser.expect("=");
    const last = attribute(0);
    if (parser.atEnd) return last;
    named.set(name ?? parser.fail("expected the end of the layout"), last);
  }
}

function readOwn(parser: Parser): Layout {
  const layout = parser.sees("layout") ? parser.attribute() : undefined;
  if (!(layout instanceof Layout)) return parser.fail("expected layout<…>, or an attribute such as #ttg.blocked<{…}>");
  if (!parser.atEnd) parser.fail("expected the end of the layout");
  if (layout.shape.length === 0 || layout.shape.some((extent) => extent < 1))
    throw new Refusal("a layout needs at least one axis, and extents of at least 1");
  return layout;
}

/** Triton's attributes fit any shape, so they need to be given one. Ours state theirs. */
export function readLayout(text: string, shape?: readonly number[]): Layout {
  const parser = new Parser(text, [block.blockDialect], "<layout>");
  const read = parser.sees("#") ? readTriton(parser) : readOwn(parser);
  if (!(read instanceof Layout || shape))
    throw new Refusal(`#ttg.${read.kind} does not say the shape of its tile`, { notes: ["add --shape, as in 64x64"] });
  const layout = read instanceof Layout ? read : tritonLayout(read, shape ?? []);
  const extents = layout.shape.join("×");
  if (shape && `${shape}` !== `${layout.shape}`)
    throw new Refusal(`the layout is of a ${extents} tile, not of ${shape.join("×")}`);
  if (Math.max(product(layout.shape), product(inputs.map((input) => layout.size(input)))) > mostPositions)
    throw new Refusal("the layout has more than 2³⁰ elements or places for them");
  if (!layout.coversTile)
    throw new Refusal(`the layout does not cover its ${extents} tile`, {
      notes: ["every element must be held, and no basis may reach outside", `it is ${layout.text}`],
    });
  return layout;
}
