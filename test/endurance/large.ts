/** Tensors whose offsets pass 32 bits. Every byte of each result is read back. */
import assert from "node:assert/strict";
import { cpu, f16, i8, kernel, T, Tensor, u8 } from "tilewright";
import { matmul } from "../../examples/matmul.ts";
import { sumOver, tensorOf } from "../cases/case.ts";
import type { Trial } from "./trial.ts";

/** Visits a tensor's storage in pieces of the length of `piece`. The last may be shorter. */
function inPieces({ storage }: Tensor, piece: Buffer, visit: (offset: number, part: Buffer) => void): void {
  for (let offset = 0; offset < storage.byteLength; offset += piece.length)
    visit(offset, piece.subarray(0, Math.min(piece.length, storage.byteLength - offset)));
}

const repeat = (tensor: Tensor, piece: Buffer): void =>
  inPieces(tensor, piece, (offset, part) => tensor.device.write(tensor.storage, offset, part));

function assertRepeats(tensor: Tensor, piece: Buffer): void {
  const actual = Buffer.alloc(piece.length);
  inPieces(tensor, piece, (offset, part) => {
    tensor.device.read(tensor.storage, offset, actual.subarray(0, part.length));
    assert(part.equals(actual.subarray(0, part.length)), `${tensor} is wrong in the bytes from ${offset}`);
  });
}

/** Counts up with a period that divides no power of two, so an offset that has wrapped reads another value. */
const counting = (first: number): Buffer =>
  Buffer.alloc(
    251 * 2 ** 18,
    Uint8Array.from({ length: 251 }, (_, at) => first + at),
  );

/** Checks one row against what it should hold, and then clears it. */
function takeRow(tensor: Tensor, row: number, expected: (column: number) => number): void {
  const view = tensor.slice(0, row, row + 1);
  assert.deepEqual(
    Array.from(view.toArray(), Number),
    Array.from({ length: view.size }, (_, at) => expected(at)),
  );
  view.zero();
}

const zeros = (): Buffer => Buffer.alloc(2 ** 26);
const shape = [70_001, 32_768];

export const largeTrials: readonly Trial[] = [
  {
    name: "large: a kernel over more than 2³¹ elements",
    run(device) {
      const parameters = { x: T.input(u8, ["M", "N"]), y: T.output(u8, ["M", "N"]) };
      const add = kernel("add", parameters, ({ x, y }, { M, N }) => {
        for (const at of T.grid([M.ceilDiv(32), N.ceilDiv(256)]))
          y.tile(at, [32, 256]).set(x.tile(at, [32, 256]).add(3));
      });
      const x = Tensor.empty(u8, shape, device);
      repeat(x, counting(0));
      assertRepeats(add({ x }).y, counting(3));
      const y = Tensor.zeros(u8, shape, device);
      add({ x: x.transposed, y: y.transposed });
      assertRepeats(y, counting(3));
    },
  },
  {
    name: "large: a product whose left factor has more than 2³¹ elements",
    run(device) {
      const [rows, depth, columns] = [2 ** 21 + 1000, 1024, 64];
      const marked = [0, 2 ** 20, 2 ** 21 - 1, 2 ** 21, rows - 1];
      const left = (row: number, k: number): number => ((row % 11) + k) % 3;
      const right = (k: number, column: number): number => ((k * column) % 3) - 1;
      const a = Tensor.zeros(f16, [rows, depth], device);
      for (const row of marked)
        device.write(a.storage, 2 * row * depth, tensorOf(f16, [depth], (k) => left(row, k), cpu).toBytes());
      const c = Tensor.empty(f16, [rows, columns], device);
      device.fill(c.storage, 0, 2 * c.size, 0xff);
      matmul()({ a, b: tensorOf(f16, [depth, columns], right, device), c });
      for (const row of marked) takeRow(c, row, (column) => sumOver(depth, (k) => left(row, k) * right(k, column)));
      assertRepeats(c, zeros());
    },
  },
  {
    name: "large: a store at an offset past 32 bits changes that row alone",
    run(device) {
      const storeLast = kernel("store_last", { x: T.inout(i8, ["R", "C"]) }, ({ x }, { R, C }) => {
        for (const [at] of T.grid([C.ceilDiv(1024)])) x.tile([R.sub(1), at], [1, 1024]).set(7);
      });
      const { x } = storeLast({ x: Tensor.zeros(i8, [70_000, 65_536], device) });
      takeRow(x, 69_999, () => 7);
      assertRepeats(x, zeros());
    },
  },
];
