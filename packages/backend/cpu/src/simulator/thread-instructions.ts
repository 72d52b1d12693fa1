/** What the thread level's own ops do, on any target. */
import { bitsOf, convertScalar, elementOf, fromBits, type Operation, type Scalar, type Value } from "@core/ir";
import { block, thread } from "@dialect/gpu-layout";
import { type Addressing, addressing } from "./addressing.ts";
import { type Instruction, instruction, type Operands } from "./instruction-set.ts";
import { absent, attached, type Block, type Future, type Step, type Warp } from "./machine.ts";
import { Cells, copyBytes } from "./memory.ts";
import { fingerprint } from "./observer.ts";

const { bytesOf, lengthOf } = thread;

const firstByte = (operands: Operands, value: Value): number =>
  (operands.registers(value) * elementOf(value.type).bits) / 8;

const pick = instruction(thread.Pick, (op, operands) => {
  // Elements of 64 bits move as two words.
  const width = elementOf(op.result.type).bits / 8;
  const unit = Math.min(width, 4);
  const parts = width / unit;
  const sources = op.sources.map((source) => ({
    first: firstByte(operands, source) / unit,
    length: lengthOf(source.type),
  }));
  const [starts, strides]: number[][] = [[], []];
  for (let index of op.indices) {
    let source = 0;
    for (; index >= sources[source].length; source++) index -= sources[source].length;
    for (let part = 0; part < parts; part++) {
      starts.push(sources[source].first + index * parts + part);
      strides.push(sources[source].length * parts);
    }
  }
  const result = firstByte(operands, op.result) / unit;
  return ({ registers, size }) => {
    const cells = unit === 4 ? registers.i32 : unit === 2 ? registers.u16 : registers.u8;
    const count = starts.length;
    for (let at = 0; at < count; at++) {
      const stride = strides[at];
      for (let lane = 0, from = starts[at], to = result + at; lane < size; lane++, from += stride, to += count) {
        cells[to] = cells[from];
      }
    }
  };
});

const shuffle = instruction(thread.Shuffle, (op, operands) => {
  const [source, result] = [firstByte(operands, op.source), firstByte(operands, op.result)];
  const [bytes, mask] = [bytesOf(op.source.type), op.mask];
  return (warp) => {
    warp.requireAllLanes();
    if (mask >= warp.size) warp.fault("illegal", `a warp of ${warp.size} has no lanes that differ by ${mask}`);
    const { u8 } = warp.registers;
    for (const lane of warp.lanes) {
      const from = source + (lane ^ mask) * bytes;
      u8.copyWithin(result + lane * bytes, from, from + bytes);
    }
  };
});

const shuffleFrom = instruction(thread.ShuffleFrom, (op, operands) => {
  const [source, result] = [firstByte(operands, op.source), firstByte(operands, op.result)];
  const [bytes, named] = [bytesOf(op.source.type), operands.registers(op.lane)];
  return (warp) => {
    warp.requireAllLanes();
    const { u8, i32 } = warp.registers;
    for (const lane of warp.lanes) {
      const other = i32[named + lane];
      if (other < 0 || other >= warp.size) warp.fault("illegal", `a warp of ${warp.size} has no lane ${other}`);
      u8.copyWithin(result + lane * bytes, source + other * bytes, source + (other + 1) * bytes);
    }
  };
});

const any = instruction(thread.Any, (op, operands) => {
  const [source, result] = [operands.registers(op.source), operands.registers(op.result)];
  return (warp) => {
    warp.requireAllLanes();
    const { u8 } = warp.registers;
    u8.fill(Number(u8.subarray(source, source + warp.size).some(Boolean)), result, result + warp.size);
  };
});

const holdsInfinity = instruction(thread.HoldsInfinity, (op, operands) => {
  const [source, result] = [operands.registers(op.source), operands.registers(op.result)];
  const length = lengthOf(op.source.type);
  const isInfinite = (bits: number): boolean => (bits & 0x7fff) === 0x7c00;
  return ({ registers: { u8, u16 }, lanes }) => {
    for (const lane of lanes) {
      const first = source + lane * length;
      u8[result + lane] = Number(u16.subarray(first, first + length).some(isInfinite));
    }
  };
});

function load(op: Operation & { readonly fill?: Scalar }, operands: Operands, access: Addressing): Step {
  const [result, bytes] = [firstByte(operands, op.result), bytesOf(op.result.type)];
  const element = elementOf(op.result.type);
  const bits = bitsOf(convertScalar(op.fill ?? 0, element), element);
  const fill = new Cells(new ArrayBuffer(bytes));
  fill.u8.set(fill.u8.map((_, at) => Number((bits >> BigInt((at * 8) % element.bits)) & 0xffn)));
  return (warp) => {
    const memory = access.resolve(warp);
    for (const lane of warp.lanes) {
      const address = access.addresses[lane];
      if (address === absent) {
        copyBytes(warp.registers, result + lane * bytes, fill, 0, bytes);
        continue;
      }
      warp.observer?.access(warp, lane, "read", "thread").touch(memory, address, bytes);
      copyBytes(warp.registers, result + lane * bytes, memory.cells, address, bytes);
    }
  };
}

/** To the checker every atomic writes the same thing, so that they race with ordinary accesses and not with each other. */
export const atomicContent = 0x61746f6d;

function store(value: Value, operands: Operands, access: Addressing, content?: number): Step {
  const [source, bytes] = [firstByte(operands, value), bytesOf(value.type)];
  return (warp) => {
    const memory = access.resolve(warp);
    for (const lane of warp.lanes) {
      const address = access.addresses[lane];
      if (address === absent) continue;
      const from = source + lane * bytes;
      warp.observer
        ?.access(warp, lane, "write", "thread", content ?? fingerprint(address, warp.registers.u8, from, bytes))
        .touch(memory, address, bytes);
      copyBytes(memory.cells, address, warp.registers, from, bytes);
    }
  };
}

const shapeOf = (value: Value, mask: Value | undefined) => ({ bytes: bytesOf(value.type), mask });

const accesses = [
  instruction(thread.LoadGlobal, (op, at) => load(op, at, addressing(at, op, shapeOf(op.result, op.mask)))),
  instruction(thread.StoreGlobal, (op, at) => store(op.value, at, addressing(at, op, shapeOf(op.value, op.mask)))),
  instruction(thread.StoreRelaxed, (op, at) =>
    store(op.value, at, addressing(at, op, shapeOf(op.value, undefined)), atomicContent),
  ),
  instruction(thread.LoadShared, (op, at) =>
    load(op, at, addressing(at, { offset: op.address }, shapeOf(op.result, op.mask))),
  ),
  instruction(thread.StoreShared, (op, at) =>
    store(op.value, at, addressing(at, { offset: op.address }, shapeOf(op.value, op.mask))),
  ),
];

const atomic = instruction(thread.Atomic, (op, operands) => {
  const dtype = elementOf(op.value.type);
  const [bytes, length] = [bytesOf(dtype), lengthOf(op.value.type)];
  const access = addressing(operands, op, shapeOf(op.value, op.mask));
  const update = block.atomicUpdate(op.kind, op.value);
  const [value, expected, result] = [op.value, op.expected ?? op.value, op.result].map((each) =>
    firstByte(operands, each),
  );
  const get = ({ u8 }: Cells, at: number): Scalar =>
    fromBits(
      u8.subarray(at, at + bytes).reduceRight((bits, byte) => (bits << 8n) | BigInt(byte), 0n),
      dtype,
    );
  return (warp) => {
    const memory = access.resolve(warp);
    const { registers } = warp;
    for (const lane of warp.lanes) {
      const first = access.addresses[lane];
      registers.u8.fill(0, result + lane * length * bytes, result + (lane + 1) * length * bytes);
      if (first === absent) continue;
      warp.observer?.access(warp, lane, "write", "thread", atomicContent).touch(memory, first, length * bytes);
      for (let element = 0; element < length; element++) {
        const [address, own] = [first + element * bytes, (lane * length + element) * bytes];
        const bits = bitsOf(
          update(get(memory.cells, address), get(registers, value + own), get(registers, expected + own)),
          dtype,
        );
        copyBytes(registers, result + own, memory.cells, address, bytes);
        for (let at = 0; at < bytes; at++) memory.cells.u8[address + at] = Number((bits >> BigInt(8 * at)) & 0xffn);
      }
    }
  };
});

/** One use of a barrier, from the first warp's arrival to the last one's. */
interface Meeting {
  readonly expected: number;
  arrived: number;
}

const meetingsOf = attached((_: Block) => new Map<number, Meeting>());

/** Counts the warp at a barrier, and gives what it must wait for, if it waits. */
export function meet(warp: Warp, id: number, warps: number): ReturnType<Step> {
  warp.requireAllLanes();
  const meetings = meetingsOf(warp.block);
  const meeting = meetings.get(id) ?? { expected: warps, arrived: 0 };
  if (meeting.expected !== warps) {
    warp.fault("illegal", `barrier ${id} is waiting for ${meeting.expected} warps, and this one names ${warps}`);
  }
  warp.observer?.release(warp, warp.lanes, meeting);
  if (++meeting.arrived < warps) meetings.set(id, meeting);
  else meetings.delete(id);
  return {
    describe: () => `waits at barrier ${id}, where ${meeting.arrived} of ${warps} warps have come`,
    isOver() {
      if (meeting.arrived < warps) return false;
      warp.observer?.acquire(warp, meeting);
      return true;
    },
  };
}

const barrier = instruction(
  thread.Barrier,
  ({ id, warps }) =>
    (warp) =>
      meet(warp, id, warps),
);

const syncWarp = instruction(thread.SyncWarp, () => (warp) => {
  warp.requireAllLanes();
  if (!warp.observer) return;
  const signal = {};
  warp.observer.release(warp, warp.lanes, signal);
  warp.observer.acquire(warp, signal);
});

/** The future at `place`, whose registers must still be its own. */
export function liveFuture(warp: Warp, place: number): Future {
  const future = warp.futures[place];
  if (future.isSpent) warp.fault("illegal", "a later product has taken over these registers");
  return future;
}

const lend = instruction(thread.Lend, (op, operands) => {
  const [source, result] = [firstByte(operands, op.source), operands.future(op.result)];
  const bytes = bytesOf(op.source.type) * operands.waveSize;
  return (warp) => {
    const cells = new Cells(warp.registers.u8.slice(source, source + bytes).buffer);
    warp.futures[result] = { cells, lentAt: ++warp.handOvers, users: new Set(), isSpent: false };
  };
});

const reclaim = instruction(thread.Reclaim, (op, operands) => {
  const [place, result] = [operands.future(op.future), firstByte(operands, op.result)];
  return (warp) => {
    const { cells, users } = liveFuture(warp, place);
    const [user] = users;
    if (user) warp.hazard("in flight", "registers are read before their product is waited for", undefined, user.site);
    warp.handOvers++;
    warp.registers.u8.set(cells.u8, result);
  };
});

export const threadInstructions: readonly Instruction[] = [
  ...[pick, shuffle, shuffleFrom, any, holdsInfinity, atomic, ...accesses],
  ...[barrier, syncWarp, lend, reclaim],
];
