/** Prints, assertions and checks, which here take effect at once. */
import type { Scalar, Value } from "@core/ir";
import { checkWords, failedAssertion, firstOffenderWord, hostElements, printValues, type Tensor } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import type { Script } from "./script.ts";

export function emitMessage(script: Script, op: block.MessageOp): void {
  const message = block.messageOf(op);
  function report(point: readonly number[], operands: readonly (readonly Scalar[])[]): void {
    if (message.kind === "print") printValues(message, point, operands);
    else if (operands[0].includes(0)) throw failedAssertion(message, point, operands[0].indexOf(0));
  }
  const elements = (value: Value): string => (block.isTile(value) ? script.name(value) : `[${script.name(value)}]`);
  const point = block.gridPointOf(op).map((coordinate) => script.name(coordinate));
  script.line(`${script.import(report)}([${point}], [${op.operands.map(elements)}]);`);
}

export function emitCheck(script: Script, { operands, least, greatest }: block.CheckOp): void {
  function run(tensor: Tensor, active: Uint8Array, values: ArrayLike<Scalar>, positions?: BigInt64Array): void {
    const words = hostElements(tensor).subarray(tensor.offset) as BigInt64Array;
    for (let at = 0; at < active.length; at++) {
      if (!active[at] || !(values[at] < least || values[at] > greatest)) continue;
      words[checkWords.any] = positions ? BigInt(values[at]) : 1n;
      const first = positions ? firstOffenderWord(Number(positions[at]), Number(values[at])) : 0n;
      if (first > words[checkWords.first]) words[checkWords.first] = first;
    }
  }
  script.line(`${script.import(run)}(${operands.map((operand) => script.name(operand))});`);
}
