import { type Parser, print, Term } from "@core/ir";
import { isIncoming, type TargetInfo, type TensorParameter } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { ArrayType } from "./types.ts";

/** What every target can do. Text holds the program that a kernel traces for this. */
const anyTarget: TargetInfo = {
  name: "any",
  waveSize: 32,
  multiprocessors: 1,
  sharedBytes: 64 * 1024,
  largestCluster: 1,
  hasAsyncTensorCores: false,
  hasCopyEngine: false,
};

export const tensorsOf = ({ parameters }: block.ProgramOp): TensorParameter[] =>
  parameters.filter((parameter) => parameter.kind === "tensor");

export const typeOf = ({ dtype, shape }: TensorParameter): ArrayType => new ArrayType(dtype, shape.map(Number));

export const positionIn = (parameters: readonly TensorParameter[], { name }: TensorParameter): number =>
  parameters.findIndex((parameter) => parameter.name === name);

/** A user's kernel with its sizes and scalars built in, so that it takes nothing but tensors. */
export class Callee extends Term {
  readonly name: string;
  /** The parameters that stand for a call's operands. */
  readonly taken: readonly TensorParameter[];
  /** Those that stand for its results. Scratch is neither, since its shape may depend on the target. */
  readonly given: readonly TensorParameter[];
  /** Gives a new program each time. */
  readonly programFor: (target: TargetInfo) => block.ProgramOp;

  constructor(name: string, parameters: readonly TensorParameter[], programFor: Callee["programFor"]) {
    super();
    this.name = name;
    this.taken = parameters.filter(isIncoming);
    this.given = parameters.filter(({ role }) => role === "output" || role === "inout");
    this.programFor = programFor;
  }

  protected print(): string {
    return `callee<${JSON.stringify(print(this.programFor(anyTarget)))}>`;
  }

  static parse(parser: Parser): Callee {
    const text = parser.attribute();
    if (typeof text !== "string") return parser.fail("expected the text of a block program");
    const program = block.parseProgram(text);
    const tensors = tensorsOf(program);
    if (program.sizes.length > 0 || tensors.length < program.parameters.length)
      return parser.fail("a graph calls only programs with no scalar and no named size");
    return new Callee(program.symbol, tensors, () => program.clone());
  }
}
