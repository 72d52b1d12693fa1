import { type Parser, print, Term } from "@core/ir";
import type { TargetInfo, TensorParameter } from "@core/runtime";
import { block } from "@dialect/gpu-layout";

/** What every target can do. Text holds the program that a kernel traces for this. */
const anyTarget: TargetInfo = {
  name: "any",
  waveSize: 32,
  multiprocessors: 1,
  sharedBytes: 64 * 1024,
  largestCluster: 1,
};

/** A user's kernel with its sizes and scalars built in, so that it takes nothing but tensors. */
export class Callee extends Term {
  readonly name: string;
  readonly parameters: readonly TensorParameter[];
  /** Gives a new program each time. */
  readonly programFor: (target: TargetInfo) => block.ProgramOp;

  constructor(name: string, parameters: readonly TensorParameter[], programFor: Callee["programFor"]) {
    super();
    this.name = name;
    this.parameters = parameters;
    this.programFor = programFor;
  }

  /** The parameters that stand for a call's operands. */
  get taken(): TensorParameter[] {
    return this.parameters.filter(({ role }) => role === "input" || role === "inout");
  }

  /** Those that stand for its results. */
  get given(): TensorParameter[] {
    return this.parameters.filter(({ role }) => role !== "input");
  }

  protected print(): string {
    return `callee<${JSON.stringify(print(this.programFor(anyTarget)))}>`;
  }

  static parse(parser: Parser): Callee {
    const text = parser.attribute();
    if (typeof text !== "string") return parser.fail("expected the text of a block program");
    const program = block.parseProgram(text);
    const tensors = program.parameters.filter((parameter) => parameter.kind === "tensor");
    if (program.sizes.length > 0 || tensors.length < program.parameters.length)
      return parser.fail("a graph calls only programs with no scalar and no named size");
    return new Callee(program.symbol, tensors, () => program.clone());
  }
}
