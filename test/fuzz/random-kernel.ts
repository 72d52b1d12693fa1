/** A whole kernel from a seed, in either language, and the check of what a device makes of it. */
import assert from "node:assert/strict";
import type { Declarations } from "@frontend/tracer";
import {
  B,
  blockKernel,
  type Device,
  type DType,
  f16,
  f32,
  i32,
  type Kernel,
  kernel,
  type Pointer,
  T,
  type Tile,
  type View,
} from "tilewright";
import { clusterOf } from "../cases/case.ts";
import { Dice } from "./dice.ts";
import { converted, type Expression, exactUpTo, type Matrix, type Shape, within } from "./expression.ts";
import { randomExtent, type Site, waysToGrow } from "./growth.ts";
import { bufferOf, type Operand, placed, pointersTo, randomOperand, randomRead } from "./memory.ts";
import { rarely } from "./selecting.ts";
import { waysToSteer } from "./steering.ts";

function grown(dice: Dice, inBlocks: boolean, grid: Shape, shape: Shape): { inputs: Operand[]; result: Expression } {
  const inputs: Operand[] = [];
  let [names, budget] = [0, 2 + dice.below(7)];
  const siteOf = (counts: readonly number[], known: readonly Expression[]): Site => {
    const site: Site = {
      ...{ dice, inBlocks, counts },
      fresh: () => `tile${names++}`,
      inside: (changes) =>
        siteOf(
          [...counts, ...(changes.count ? [changes.count] : [])],
          [...known, ...(changes.known ? [changes.known] : [])],
        ),
      read(own, dtype, shift) {
        const { operand, read } = randomRead(dice, `x${inputs.length}`, dtype, own, counts, inBlocks, shift);
        inputs.push(operand);
        return read;
      },
      grow(own, dtype) {
        const earlier = known.findLast((each) => `${each.shape}` === `${own}`);
        const leaf = (): Expression =>
          earlier && dice.chance(70) ? earlier : site.read(own, dtype ?? dice.pick([...exactUpTo.keys()]));
        const isLeaf = budget === 0 || counts.length > 3 || (names + inputs.length > 0 && dice.chance(25));
        if (!isLeaf) budget--;
        const made = isLeaf ? leaf() : dice.pick([...waysToGrow(inBlocks), ...waysToSteer, rarely, rarely])(site, own);
        return dtype ? converted(dtype, made) : made;
      },
    };
    return site;
  };
  return { inputs, result: siteOf(grid, []).grow(shape) };
}

export interface RandomKernel {
  readonly kernel: Kernel;
  /** Throws if any element of the output's buffer is wrong, those around the output too. */
  check(device: Device): void;
}

export function randomKernel(seed: number): RandomKernel {
  const dice = new Dice(seed);
  const inBlocks = dice.chance(30);
  const rows = randomExtent(dice);
  const shape: Shape = [rows, Math.min(randomExtent(dice), rows > 64 ? 64 : 128)];
  const grid: Shape = [1 + dice.below(3), 1 + dice.below(2)];
  const { inputs, result: free } = grown(dice, inBlocks, grid, shape);
  const dtype: DType = dice.pick([f32, f32, f16, f16, i32]);
  const result = converted(dtype, within(2 ** 21, free));
  const output = randomOperand(dice, "out", dtype, [grid[0] * shape[0], grid[1] * shape[1]]);
  const adds = (dtype === f32 || (dtype === f16 && result.bound <= 1024)) && !inBlocks && dice.chance(30);
  const byPointers = dice.chance(50);
  const [warps, persistent, cluster] = [
    dice.pick([4, 4, 4, 8, 8, 1, 2]),
    dice.chance(30),
    dice.pick([1, 1, 1, 1, 1, 2] as const),
  ];

  const declared = (operand: Operand) =>
    operand.isStatic ? operand.shape : [0, 1].map((axis) => `${operand.name}_${axis}`);
  const parameters: Declarations = {
    ...Object.fromEntries(inputs.map((input) => [input.name, T.input(input.dtype, declared(input))])),
    out: T.inout(dtype, declared(output)),
  };
  const body = (tensors: Readonly<Record<string, unknown>>, sizes: Readonly<Record<string, unknown>>): void => {
    const named = new Map(Object.entries({ ...tensors, ...sizes }));
    for (const counters of T.grid(grid, {
      warps,
      persistent,
      cluster: cluster === 1 ? 1 : clusterOf(cluster, T.target),
    })) {
      const [value, origin] = [result.trace({ counters, named }), counters.map((at, axis) => at.mul(shape[axis]))];
      const out = tensors.out as View & Pointer;
      const gathered = (): View => out.at(T.iota([shape[0], 1], 0).add(origin[0]), T.iota([shape[1]]).add(origin[1]));
      if (adds) T.accumulate(byPointers ? gathered() : out.tileAt(origin, shape), value);
      else if (!inBlocks) T.copy(value, out.tileAt(origin, shape));
      else if (!byPointers) B.descriptor(out, shape).store(origin, value);
      else {
        const { pointers, mask } = pointersTo(
          out,
          origin,
          shape,
          output.isStatic ? output.shape : [sizes.out_0 as Tile, sizes.out_1 as Tile],
        );
        B.store(pointers, value, { mask });
      }
    }
  };
  const made: Kernel = (inBlocks ? blockKernel : kernel)(`random ${seed}`, parameters, body);

  let expected: number[] | undefined;
  function expectedBuffer(): number[] {
    const blocks: Matrix[][] = Array.from({ length: grid[0] }, (_, m) =>
      Array.from({ length: grid[1] }, (_, n) => result.evaluate({ counters: [m, n], named: new Map() })),
    );
    return bufferOf(output, (i, j) => {
      const written = blocks[Math.floor(i / shape[0])]?.[Math.floor(j / shape[1])]?.(i % shape[0], j % shape[1]);
      return (written ?? 0) + (adds || written === undefined ? output.element(i, j) : 0);
    });
  }

  return {
    kernel: made,
    check(device) {
      const operands = [output, ...inputs].map((operand) => ({ name: operand.name, ...placed(operand, device) }));
      made(Object.fromEntries(operands.map(({ name, tensor }) => [name, tensor])));
      expected ??= expectedBuffer();
      const [actual, wanted] = [operands[0].buffer.toArray(), expected];
      const at = wanted.findIndex((value, place) => value !== actual[place]);
      for (const { buffer } of operands) buffer.dispose();
      if (at >= 0) assert.fail(`element ${at} of the output's buffer is ${actual[at]}, not ${wanted[at]}`);
    },
  };
}
