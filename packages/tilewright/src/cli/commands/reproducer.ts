import { resolve } from "node:path";
import {
  arith,
  flow,
  type Operation,
  type Pass,
  parse,
  print,
  Refusal,
  type Replay,
  reduce,
  reproducerMark,
  reproducerText,
  verifyAfter,
} from "@core/ir";
import { readTextFile } from "@core/runtime";
import { block, blockPasses, schedule, thread } from "@dialect/gpu-layout";
import { graph, graphPasses } from "@frontend/graph";
import { tile, tilePasses } from "@frontend/tile-dsl";
import * as z from "zod";
import { backends, targetNamed } from "../../backends.ts";
import { piecesOf, readIr } from "../ir-text.ts";
import { variantSchema } from "../units.ts";

const dialects = [
  ...[arith.arithDialect, flow.flowDialect, graph.graphDialect, tile.tileDialect, block.blockDialect],
  ...[schedule.scheduleDialect, thread.threadDialect, ...backends.map(({ dialect }) => dialect)],
];

export async function reprint(file: string): Promise<void> {
  const { text, name } = await readIr(file);
  for (const piece of piecesOf(text)) {
    // A comment before an op may state its variant.
    const comments = piece.match(/^\/\/.*/gm) ?? [];
    console.log([...comments, print(parse(piece, dialects, name)).trimEnd()].join("\n"));
  }
}

const pass = z.string();
const header = z.discriminatedUnion("pipeline", [
  z.object({ pipeline: z.literal("tile"), pass }),
  z.object({
    pipeline: z.literal("graph"),
    pass,
    setting: z
      .object({
        fp16: z.boolean(),
        bf16: z.boolean(),
        tf32: z.boolean(),
        fastMath: z.boolean(),
        tensorCoreLead: z.number(),
      })
      .partial(),
  }),
  z.object({ pipeline: z.literal("block"), pass, setting: z.object({ target: z.string(), variant: variantSchema }) }),
]);

type Run = (root: Operation) => void;

function runnerFor(replay: z.output<typeof header>): Run | undefined {
  function among<Context, Root extends Operation>(
    passes: readonly Pass<Context, Root>[],
    context: Context,
  ): Run | undefined {
    const found = passes.find(({ name }) => name === replay.pass);
    if (!found) return undefined;
    return (root) => {
      found.run(root as Root, context);
      verifyAfter(found, root);
    };
  }
  if (replay.pipeline === "tile") return among(tilePasses, undefined);
  if (replay.pipeline === "graph") return among(graphPasses, replay.setting);
  const { target, variant } = replay.setting;
  return among(blockPasses, { target: targetNamed(target), variant });
}

function headerOf(line: string): z.output<typeof header> | undefined {
  try {
    return line.startsWith(reproducerMark) ? header.parse(JSON.parse(line.slice(reproducerMark.length))) : undefined;
  } catch {
    return undefined;
  }
}

function open(file: string): { replay: Replay; root: Operation; faultOf(root: Operation): Error | undefined } {
  const text = readTextFile(file);
  const replay = headerOf(text.split("\n", 1)[0]);
  const run = replay && runnerFor(replay);
  if (!replay || !run) {
    throw new Refusal(`${file} is not a reproducer that this version wrote`, {
      notes: [`its first line starts with ${reproducerMark}and names a pass`],
    });
  }
  function faultOf(root: Operation): Error | undefined {
    try {
      run?.(root);
      return undefined;
    } catch (error) {
      return error as Error;
    }
  }
  return { replay, root: parse(text, dialects, resolve(file)), faultOf };
}

/** The IR after the pass, or what went wrong in it. */
export function replay(file: string): string | Error {
  const { root, faultOf } = open(file);
  return faultOf(root) ?? print(root);
}

/** Numbers and the names of values change as a program shrinks, and the rest of a message tells one fault from another. */
const signatureOf = (fault: Error | undefined): string | undefined =>
  fault?.message.split("\n")[0].replace(/%\w+|\d+/g, "_");

export function reduced(file: string): string {
  const { replay, root, faultOf } = open(file);
  const wanted = signatureOf(faultOf(root.clone()));
  if (wanted === undefined) throw new Refusal(`${file}: the pass ${replay.pass} does not fail on this`);
  return reproducerText(replay, print(reduce(root, (candidate) => signatureOf(faultOf(candidate)) === wanted)));
}
