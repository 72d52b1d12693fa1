/** A kernel as a Python module that registers a custom operator of PyTorch. It holds the machine code, and so needs no compiler. */
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { bool, isFloat, Refusal } from "@core/ir";
import { formulasAmong, isIncoming, type SizeFormula } from "@core/runtime";
import { describeTensor, type ProgramOp } from "../ir/block/program.ts";
import type { Target } from "../target/target.ts";
import { tensorsOf } from "./launches.ts";
import { pythonHost, pythonString, structCode, torchType } from "./python-host.ts";
import { pytorchOperator } from "./pytorch-operator.ts";
import { bestFacts, mostElements, stemOf, variantsOf } from "./variants.ts";

export interface PythonDriver {
  /** Defines `_Kernel`, `_TensorMap` and `_launch(binary, device, launches)`. */
  readonly source: string;
  build(lowered: ProgramOp): Uint8Array;
}

const reserved =
  `False None True and as assert async await break class continue def del elif else except finally for from global if
  import in is lambda nonlocal not or pass raise return try while with yield self ctx
  torch base64 collections ctypes fractions functools gzip math struct register_backward operator abs all any bytes dict enumerate
  float int isinstance len list map max min next range reversed set str sum tuple zip`.split(/\s+/);

/** Each name as an identifier that no other has. */
function identifiersFor(names: readonly string[], taken: readonly string[]): string[] {
  const used = new Set(taken);
  return names.map((name) => {
    let identifier = name.replace(/\W+/g, "_").replace(/^(?=[\d_]|$)/, "x");
    while (used.has(identifier)) identifier += "_";
    used.add(identifier);
    return identifier;
  });
}

function formulaText(formula: SizeFormula): string {
  if (typeof formula !== "object")
    return typeof formula === "number" ? `${formula}` : `sizes[${pythonString(formula)}]`;
  const [left, right] = [formula.left, formula.right].map(formulaText);
  if (formula.operator === "ceil") return `((${left} + ${right} - 1) // ${right})`;
  return `(${left} ${formula.operator === "/" || formula.operator === "floor" ? "//" : formula.operator} ${right})`;
}

const listOf = (items: readonly string[]): string => `[${items.map((item) => `\n        ${item},`).join("")}\n    ]`;

export function exportToPytorch(source: ProgramOp, target: Target, driver: PythonDriver): string {
  const { parameters, sizes } = source;
  if (!parameters.some((each) => each.kind === "tensor" && isIncoming(each)))
    throw new Refusal(`${source.symbol} takes no tensor, so PyTorch cannot tell on which card to run it`, {
      location: source.location,
      notes: ["declare its output with T.inout, and pass that"],
    });
  const { lowered, whyNotGeneral } = variantsOf(source, target);
  const binaries = lowered.map(([, program]) => gzipSync(driver.build(program)).toString("base64"));

  const incoming = parameters.filter(isIncoming);
  const measured = new Set(incoming.flatMap((each) => (each.kind === "tensor" ? each.shape : [])));
  const derived = [...formulasAmong(sizes)].filter(([size]) => !measured.has(size));
  const passedSizes = sizes.filter((size) => !measured.has(size) && !derived.some(([name]) => name === size));
  const passed = [...incoming.map(({ name }) => name), ...passedSizes];
  const identifiers = identifiersFor(passed, reserved.slice(0, reserved.indexOf("torch")));
  const kinds = incoming.map((each, at) => {
    if (each.kind === "tensor") return each.role === "inout" ? `Tensor(a${at}!)` : "Tensor";
    return each.dtype === bool ? "bool" : isFloat(each.dtype) ? "float" : "int";
  });
  const outputs = parameters.filter((each) => each.kind === "tensor" && each.role === "output");
  const results = outputs.length === 1 ? "Tensor" : `(${outputs.map(() => "Tensor").join(", ")})`;
  const schema = `(${identifiers.map((name, at) => `${kinds[at] ?? "SymInt"} ${name}`).join(", ")}) -> ${results}`;

  const tensors = new Map(tensorsOf(source).map((tensor) => [describeTensor(tensor).parameter.name, tensor]));
  const declared = parameters.map((each) => {
    const tensor = tensors.get(each.name);
    if (each.kind === "scalar" || !tensor) return `_Scalar(${pythonString(each.name)}, "${structCode(each.dtype)}")`;
    const shape = each.shape.map((extent) => (typeof extent === "number" ? extent : pythonString(extent)));
    const { alignment, unitAxis } = bestFacts(tensor);
    const fields = [pythonString(each.name), `"${each.role}"`, torchType(each.dtype), `[${shape.join(", ")}]`];
    return `_Tensor(${[...fields, each.zeroed ? "True" : "False", alignment, unitAxis, mostElements(tensor)].join(", ")})`;
  });
  const [title] = identifiersFor([stemOf(source)], reserved);
  // Two exports of one kernel, as for two static sizes, must not replace each other's operator.
  const mark = createHash("sha256").update(`${binaries} ${declared} ${schema}`).digest("hex").slice(0, 8);
  const variants = lowered.map(([name]) => `(_launches_${name}, _BINARY_${name})`);

  return `"""Generated by Tilewright for ${target.name}. Importing it registers one operator of PyTorch:

    ${title}${schema}
"""

import base64
import collections
import ctypes
import fractions
import functools
import gzip
import math
import struct

import torch

_TARGET = "${target.name}"

${driver.source}

${pytorchOperator}

${lowered.map(([name, program]) => pythonHost(program, `_launches_${name}`, target.waveSize)).join("\n\n\n")}


${lowered.map(([name], at) => `_BINARY_${name} = """\n${binaries[at].replace(/.{1,120}/g, "$&\n")}"""`).join("\n\n")}

_OPERATOR = _Operator(
    name="${title}_${mark}",
    schema="${schema}",
    parameters=${listOf(declared)},
    sizes=[${sizes.map(pythonString).join(", ")}],
    passed=[${passed.map((name, at) => `(${pythonString(name)}, "${identifiers[at]}")`).join(", ")}],
    derived=[${derived.map(([size, formula]) => `(${pythonString(size)}, lambda sizes: ${formulaText(formula)})`).join(", ")}],
    variants=[${variants.join(", ")}],
    why_not_general=${whyNotGeneral === undefined ? "None" : pythonString(whyNotGeneral)},
)
${title} = operator = _OPERATOR.operator


def register_backward(module):
    """Makes the kernel of another such module this operator's backward pass."""
    _OPERATOR.register_backward(module._OPERATOR)
`;
}
