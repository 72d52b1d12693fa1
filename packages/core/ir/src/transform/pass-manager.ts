import { Refusal } from "../diagnostic.ts";
import type { Operation } from "../structure/operation.ts";
import { verify } from "../structure/verifier.ts";
import { print } from "../text/printer.ts";
import { type Replay, saveReproducer } from "./reproducer.ts";

/** A named change to a program, in place. `Context` is what a pipeline's passes share, such as the target. */
export interface Pass<Context, Root extends Operation = Operation> {
  readonly name: string;
  run(root: Root, context: Context): void;
  /** Says how an op falls short of what holds after this pass, if it does. It is asked wherever the IR is verified. */
  ensures?(op: Operation): string | false;
}

/** Verifies the IR as a pass has left it. */
export function verifyAfter(pass: Pick<Pass<never>, "ensures">, root: Operation): void {
  verify(root);
  for (const op of pass.ensures ? root.nested : []) {
    const breach = pass.ensures?.(op);
    if (breach) throw new Error(`${op.name}: ${breach}`);
  }
}

export interface PassOptions {
  /** Verifies after each pass. The environment variable TILEWRIGHT_VERIFY=1 turns it on by default. */
  readonly verify?: boolean;
  /** Is given the IR after each pass. TILEWRIGHT_DUMP=1 sends it to standard error by default. */
  readonly dump?: (pass: string, text: string) => void;
}

/** What it takes to write a reproducer. It costs nothing until a pass fails. */
export interface Rerun<Root extends Operation> extends Omit<Replay, "pass"> {
  /** Makes the root again, as it was before the first pass. */
  restart(): Root;
}

export interface PassTiming {
  readonly pass: string;
  readonly milliseconds: number;
}

const dumpToStandardError = (pass: string, text: string): void => console.error(`// after ${pass}\n${text}`);

const isOn = (variable: "TILEWRIGHT_VERIFY" | "TILEWRIGHT_DUMP"): boolean => process.env[variable] === "1";

/** Whether the environment asks for something of each pass, so that no cache may stand in for them. */
export const passesAreWatched = (): boolean => isOn("TILEWRIGHT_VERIFY") || isOn("TILEWRIGHT_DUMP");

/** Runs the passes again, verifying after each, and so finds the first that is at fault, which may not be the one that threw. */
function reproduce<Context, Root extends Operation>(
  passes: readonly Pass<Context, Root>[],
  context: Context,
  { restart, ...replay }: Rerun<Root>,
): string {
  const root = restart();
  for (const pass of passes) {
    const before = root.clone();
    try {
      pass.run(root, context);
      verifyAfter(pass, root);
    } catch {
      return saveReproducer({ ...replay, pass: pass.name }, print(before));
    }
  }
  return "";
}

/** Runs the passes in order, and says how long each took. An error that is no `Refusal` names the pass at fault. */
export function runPasses<Context, Root extends Operation>(
  root: Root,
  passes: readonly Pass<Context, Root>[],
  context: Context,
  options: PassOptions = {},
  rerun?: Rerun<Root>,
): PassTiming[] {
  const verifies = options.verify ?? isOn("TILEWRIGHT_VERIFY");
  const dump = options.dump ?? (isOn("TILEWRIGHT_DUMP") ? dumpToStandardError : undefined);
  return passes.map((pass) => {
    try {
      const start = performance.now();
      pass.run(root, context);
      const milliseconds = performance.now() - start;
      dump?.(pass.name, print(root));
      if (verifies) verifyAfter(pass, root);
      return { pass: pass.name, milliseconds };
    } catch (cause) {
      if (cause instanceof Refusal || !(cause instanceof Error)) throw cause;
      const notes = rerun ? reproduce(passes, context, rerun) : "";
      throw new Error(`internal error in the pass ${pass.name}: ${cause.message}${notes}`, { cause });
    }
  });
}
