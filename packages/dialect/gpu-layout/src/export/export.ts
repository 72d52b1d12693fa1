/**
 * A kernel as one file for the vendor's own compiler, with a C function that launches it on contiguous, row-major tensors.
 * The file holds two variants: the fast one, and a general one for the calls that are not aligned or pass 32 bits.
 */
import { Refusal, type Value } from "@core/ir";
import {
  factsOf,
  narrowBytes,
  narrowLimit,
  rowMajorStrides,
  sizeLimit,
  type TensorFacts,
  type Variant,
} from "@core/runtime";
import { floatFunctionNames } from "../codegen/arithmetic.ts";
import { emitSource, type SourceLanguage } from "../codegen/emit.ts";
import { cppKeywords, definitionsFor } from "../codegen/prelude.ts";
import { textOf, Writer } from "../codegen/writer.ts";
import { describeTensor, type ProgramOp } from "../ir/block/program.ts";
import { lower } from "../passes/stages.ts";
import type { Target } from "../target/target.ts";
import { type HostApi, hostPrelude } from "./host-api.ts";
import {
  bytesEach,
  bytesOf,
  declaration,
  extentsOf,
  isScratch,
  passedTo,
  productOf,
  quoted,
  tensorsOf,
  writeLaunches,
} from "./launches.ts";

/** The best that can hold, which is where every named size is a multiple of 16. */
function bestFacts(tensor: Value): TensorFacts {
  const shape = describeTensor(tensor).sizes.map((size) => (typeof size === "number" ? size : 16));
  const { unitAxis, alignment } = factsOf({ shape, strides: rowMajorStrides(shape), offset: 0 }, bytesEach(tensor));
  return { unitAxis, alignment, wide: false };
}

function conditionsFor(tensor: Value, writer: Writer): string {
  const [{ unitAxis, alignment }, width] = [bestFacts(tensor), bytesEach(tensor)];
  const count = productOf(1, tensor, writer);
  const rows = alignment > width ? [`${extentsOf(tensor, writer)[unitAxis]} % ${alignment / width} == 0`] : [];
  const most = Math.min(narrowLimit, narrowBytes / width);
  const start = isScratch(tensor) ? [] : [`is_aligned(${writer.of(tensor)}, ${alignment})`];
  return [...start, ...rows, `${count} > 0`, `${count} <= ${most}`].join(" && ");
}

/** Blocks run in no order, so a tensor that is written may overlap no other. */
function checkTensors(tensors: readonly Value[], writer: Writer): void {
  const parameterOf = (tensor: Value) => describeTensor(tensor).parameter;
  for (const tensor of tensors) {
    const [pointer, bytes] = [writer.of(tensor), bytesOf(tensor, writer)];
    const reason = quoted(`${parameterOf(tensor).name} is null, or not aligned to its elements`);
    writer.line(`if (${bytes} > 0 && !(${pointer} && is_aligned(${pointer}, ${bytesEach(tensor)}))) return ${reason};`);
  }
  const isWritten = (tensor: Value): boolean => parameterOf(tensor).role !== "input";
  for (const [at, written] of tensors.entries()) {
    if (!isWritten(written)) continue;
    for (const other of tensors.filter((tensor, place) => place > at || !isWritten(tensor))) {
      const spans = [written, other].map((tensor) => `${writer.of(tensor)}, ${bytesOf(tensor, writer)}`);
      const reason = `${parameterOf(written).name} is written, but it shares memory with ${parameterOf(other).name}`;
      writer.line(`if (overlap(${spans.join(", ")})) return ${quoted(reason)};`);
    }
  }
}

/** `whyNotGeneral` is set if the file has only the fast variant. Gives the function's declaration. */
function writeEntry(
  program: ProgramOp,
  name: string,
  stream: string,
  whyNotGeneral: string | undefined,
  writer: Writer,
): string {
  const { arguments: all } = program.body;
  const tensors = tensorsOf(program);
  const passed = passedTo(program);
  const declared = passed.map((argument) => declaration(argument, writer));
  const header = `extern "C" const char* ${name}(${[...declared, `${stream} stream`].join(", ")})`;
  writer.block(header, () => {
    for (const [at, sizeName] of program.sizes.entries()) {
      const size = writer.of(all[program.parameters.length + at]);
      const reason = quoted(`${sizeName} is not a size from 0 to ${sizeLimit}`);
      writer.line(`if (${size} < 0 || ${size} > ${sizeLimit}) return ${reason};`);
    }
    checkTensors(
      tensors.filter((tensor) => !isScratch(tensor)),
      writer,
    );
    const args = [...passed.map((argument) => writer.of(argument)), "stream"].join(", ");
    const fits = tensors.map((tensor) => conditionsFor(tensor, writer)).join(" &&\n      ") || "true";
    writer.line(`if (${fits})\n    return run_aligned(${args});`);
    writer.line(`return ${whyNotGeneral === undefined ? `run_general(${args})` : quoted(whyNotGeneral)};`);
  });
  return header;
}

/** A kernel that states its own bulk copies, say, has no general variant. */
function orRefusal<Result>(work: () => Result): Result | Refusal {
  try {
    return work();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

export function exportKernel(source: ProgramOp, target: Target, language: SourceLanguage, api: HostApi): string {
  const stem = source.symbol.replace(/\W/g, "_").slice(0, 48);
  const prelude = hostPrelude(api);
  const ownNames = ["stream", "failure", "aligned", "general", "run_aligned", "run_general"];
  const newWriter = (): Writer =>
    new Writer([...cppKeywords, ...floatFunctionNames, ...ownNames, ...Object.keys(prelude)]);

  function variantOf(namespace: string, variant: Variant): { kernels: string; launches: string } {
    // Kernels have C linkage, so a namespace does not tell them apart.
    const renamed = source.clone();
    renamed.update({ symbol: `${stem}_${namespace}` });
    const { program } = lower(renamed, variant, target);
    if (program.messages)
      throw new Refusal(`${source.symbol} prints or asserts, and only Tilewright's own runtime can report that`, {
        location: program.messages[0].location,
      });
    const writer = newWriter();
    writeLaunches(program, namespace, target.waveSize, writer);
    const kernels = textOf(emitSource(program, { ...language, namespace })).trimEnd();
    return { kernels, launches: writer.text };
  }

  const tensors = tensorsOf(source);
  const aligned = variantOf("aligned", tensors.map(bestFacts));
  const anyTensors = tensors.map((tensor) => ({
    ...bestFacts(tensor),
    alignment: bytesEach(tensor),
    wide: true,
    long: true,
  }));
  const general = orRefusal(() => variantOf("general", anyTensors));
  const variants = general instanceof Refusal ? [aligned] : [aligned, general];
  const whyNotGeneral =
    general instanceof Refusal
      ? `each tensor and its rows must be aligned to 16 bytes, with 1 to 2^30 elements, since otherwise ${general.reason}`
      : undefined;

  const entry = newWriter();
  const header = writeEntry(source, `launch_${stem}`, `${api.prefix}Stream_t`, whyNotGeneral, entry);
  const launches = variants.map((variant) => variant.launches).join("\n\n");
  const introduction = `// Generated by Tilewright for ${target.name}. Compile it with
//
//   ${api.command(target.name, source.options?.fastMath ?? false)}
//
//   ${header};
//
// queues the kernel, and returns null, or else the reason why it did not. A call that it refuses changes nothing.
// Tensors are contiguous and row-major.`;
  const parts = [
    introduction,
    [...api.headers, "cmath", "cstdint", "initializer_list"].map((name) => `#include <${name}>`).join("\n"),
    `namespace tilewright_${stem} {`,
    ...variants.map(({ kernels }) => kernels),
    // Two libraries in one process must not share what a launcher remembers.
    ...["namespace {", ...definitionsFor(`${launches}\n${entry.text}`, prelude), launches, "}"],
    entry.text,
    "}",
  ];
  return `${parts.join("\n\n")}\n`;
}
