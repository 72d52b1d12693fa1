/**
 * How a compiled kernel speaks to the host: it appends records to a tensor of u64, which the host reads once it has
 * waited for the kernel. So no user's text goes into source, and a failed assertion stops no warp that others wait for.
 *
 *   journal:  words asked for by failures │ by prints │ the failures' records │ the prints' records
 *   record:   the message's number │ the grid point │ each value's elements in turn, floats as f64
 *
 * A failure's only value is the position of its element. What does not fit its log is counted, but not written.
 */
import { type DType, isFloat, type Scalar, u64 } from "@core/ir";
import type { Argument, Device } from "../device.ts";
import type { JournalPlan } from "../launch-plan.ts";
import { failedAssertion, type Message, printValues } from "../messages.ts";
import { elementCount } from "../strides.ts";
import { Tensor } from "../tensor.ts";

/** Where each kind of message goes, in words. */
export const journalLogs = {
  assert: { counter: 0, start: 2, capacity: 62 },
  print: { counter: 1, start: 64, capacity: 2 ** 20 },
} as const;

export const journalLength = (messages: readonly Message[]): number =>
  journalLogs.print.start + (messages.some(({ kind }) => kind === "print") ? journalLogs.print.capacity : 0);

export const recordLength = ({ kind, gridRank, shape, dtypes }: Message): number =>
  1 + gridRank + (kind === "assert" ? 1 : dtypes.length * elementCount(shape));

function decode({ buffer, byteOffset, length }: BigUint64Array, dtype: DType): ArrayLike<Scalar> {
  if (isFloat(dtype)) return new Float64Array(buffer, byteOffset, length);
  return dtype === u64 ? new BigUint64Array(buffer, byteOffset, length) : new BigInt64Array(buffer, byteOffset, length);
}

export class Journal {
  readonly #plan: JournalPlan;
  readonly #tensor: Tensor<typeof u64>;

  constructor(plan: JournalPlan, device: Device) {
    this.#plan = plan;
    this.#tensor = Tensor.zeros(u64, [journalLength(plan.messages)], device);
  }

  among(args: readonly Argument[]): Argument[] {
    return args.toSpliced(this.#plan.position, 0, this.#tensor);
  }

  /** Prints what finished kernels have printed, and throws for the first assertion that failed. It is then empty. */
  drain(): void {
    const { assert, print } = journalLogs;
    const head = this.#read(0, print.start);
    const [failed, printed] = [assert, print].map(({ counter }) => Number(head[counter]));
    if (failed + printed === 0) return;
    const { device, storage, byteOffset } = this.#tensor;
    device.fill(storage, byteOffset, assert.start * head.BYTES_PER_ELEMENT, 0);
    if (printed > 0) this.#print(this.#read(print.start, Math.min(printed, print.capacity)));
    if (printed > print.capacity)
      console.warn(`a kernel printed more than its ${print.capacity} words; the rest is lost`);
    if (failed === 0) return;
    const { message, point, payload } = this.#open(head.subarray(assert.start));
    throw failedAssertion(message, point, Number(payload[0]));
  }

  #read(start: number, length: number): BigUint64Array {
    return this.#tensor.slice(0, start, start + length).toArray();
  }

  #open(record: BigUint64Array): { message: Message; point: number[]; payload: BigUint64Array } {
    const message = this.#plan.messages[Number(record[0])];
    const end = 1 + message.gridRank;
    return { message, point: Array.from(record.subarray(1, end), Number), payload: record.subarray(end) };
  }

  #print(log: BigUint64Array): void {
    for (let rest = log; rest.length > 0; ) {
      const { message, point, payload } = this.#open(rest);
      if (recordLength(message) > rest.length) return;
      const count = elementCount(message.shape);
      const values = message.dtypes.map((dtype, at) => decode(payload.subarray(at * count, (at + 1) * count), dtype));
      printValues(message, point, values);
      rest = rest.subarray(recordLength(message));
    }
  }
}
