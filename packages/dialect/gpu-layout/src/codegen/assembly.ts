/** An author's assembly in C++, and who is to blame if the vendor's compiler rejects a source that has some. */
import { type DType, elementOf, isFloat, isNarrow, Refusal } from "@core/ir";
import type { GeneratedProgram } from "@core/runtime";
import { Assembly } from "../ir/block/assembly.ts";
import { lengthOf } from "../ir/thread/ops.ts";
import { type Spelling, spelling } from "./spelling.ts";
import { quoted, scalarType } from "./writer.ts";

/** NVIDIA's "Inline PTX Assembly in CUDA", "Constraints". */
const ptxConstraint = (dtype: DType): string =>
  dtype.bits === 16 ? "h" : isFloat(dtype) ? (dtype.bits === 32 ? "f" : "d") : dtype.bits === 32 ? "r" : "l";

const mark = "/* the author's */ ";

/** The results of one text are ops of their own. The vendor's compiler sees that their statements are the same, and runs one. */
export const assemblySpelling: Spelling = spelling(
  Assembly,
  ({ inputs, ptx, amdgcn, types, output, result }, writer) => {
    const text = (ptx ?? amdgcn ?? "").replaceAll("%", "%%").replace(/\$(?=\d)/g, "%");
    const constraint = (dtype: DType): string => (ptx === undefined ? "v" : ptxConstraint(dtype));
    const isPacked = isNarrow(types[output]);
    const name = writer.variable(result, isPacked ? "{}" : undefined);
    const outputs = types.map(() => writer.temporary("out"));
    writer.block(`FOR_EACH(i, ${lengthOf(result.type)})`, () => {
      for (const [at, dtype] of types.entries()) writer.line(`${scalarType(dtype)} ${outputs[at]};`);
      // AMD's registers are real, so a result must not take that of an operand which is yet to be read.
      const written = types.map(
        (dtype, at) => `"=${ptx === undefined ? "&" : ""}${constraint(dtype)}"(${outputs[at]})`,
      );
      const read = inputs.map((input) => `"${constraint(elementOf(input.type))}"(${writer.element(input, "i")})`);
      writer.line(`asm(${mark}${quoted(text)}\n    : ${written.join(", ")} : ${read.join(", ")});`);
      writer.line(isPacked ? `${name}.set(i, ${outputs[output]});` : `${name}[i] = ${outputs[output]};`);
    });
  },
);

type Source = Omit<GeneratedProgram, "plan">;

/** What to throw for a source that did not compile. It is the author's fault if the source compiles with that text left out. */
export function blameAssembly(error: unknown, generated: Source, compile: (source: Source) => unknown): unknown {
  const lines = generated.source.split("\n");
  const texts = [...new Set(lines.filter((line) => line.includes(mark)).map((line) => line.trim()))];
  const failureWith = (kept: string | undefined): Error | undefined => {
    const source = lines.map((line) => (line.includes(mark) && line.trim() !== kept ? 'asm(""' : line)).join("\n");
    try {
      compile({ ...generated, source });
      return undefined;
    } catch (failure) {
      return failure as Error;
    }
  };
  if (error instanceof Refusal || texts.length === 0 || failureWith(undefined)) return error;
  for (const text of texts) {
    const complaints = failureWith(text)?.message.match(/(?<=\b(?:error|fatal)\s*: ).*/g);
    if (complaints === undefined) continue;
    return new Refusal("the vendor's compiler rejects this assembly", {
      location: generated.origins?.[lines.findIndex((line) => line.trim() === text)],
      notes: [...new Set(complaints)].slice(0, 3),
    });
  }
  return error;
}
