/**
 * Turns prints and assertions into records in a `Journal`: an atomic reserves the words, and scatters fill them. So the
 * passes that follow see to padding, to elements that several threads hold, and to warps with roles, as for any store.
 */
import {
  arith,
  arithmetic,
  Builder,
  buildIf,
  elementOf,
  f64,
  flow,
  i32,
  isFloat,
  type Pass,
  u64,
  type Value,
} from "@core/ir";
import { journalLength, journalLogs, type Message, recordLength } from "@core/runtime";
import { Assert, gridPointOf, type MessageOp, messageOf, Print } from "../../ir/block/messages.ts";
import { addTensorParameter, type ProgramOp } from "../../ir/block/program.ts";
import { teamOf } from "../../ir/block/roles.ts";
import { Atomic, Scatter } from "../../ir/block/scatter.ts";
import { Iota, Item, Reduce } from "../../ir/block/tiles.ts";
import { isTile, TileType, tileType } from "../../ir/block/types.ts";
import { product } from "../../layout/extent.ts";
import { stopAtFailures } from "./stop-at-failures.ts";

const spread = (builder: Builder, scalar: Value, shape: readonly number[]): Value =>
  builder.value(arith.Splat, { scalar }, new TileType(elementOf(scalar.type), shape));

/** Each element is its own position in row-major order. */
function positions(builder: Builder, shape: readonly number[]): Value {
  const { add, mul } = arithmetic(builder);
  return shape
    .map((_, axis) => builder.value(Iota, { axis }, new TileType(i32, shape)))
    .reduce((outer, own, axis) => add(mul(outer, shape[axis]), own));
}

function asWords(builder: Builder, value: Value): Value {
  const { cast } = arithmetic(builder);
  if (!isFloat(elementOf(value.type))) return cast(value, u64);
  return builder.value(arith.Bitcast, { source: cast(value, f64), to: u64 });
}

const single = (builder: Builder, scalar: Value): Value => spread(builder, scalar, [1]);

/** Asks a log for so many words, and gives how many had been asked for before. */
function reserve(builder: Builder, journal: Value, kind: Message["kind"], words: number): Value {
  const { number, all } = arithmetic(builder);
  const one = (scalar: Value): Value => single(builder, scalar);
  const source = builder.value(Atomic, {
    ...{ base: journal, flat: true, indices: [one(number(journalLogs[kind].counter, i32))], mask: one(all([])) },
    ...{ kind: "add", value: one(number(words, u64)), order: "relaxed", scope: "device" },
  });
  return builder.value(Item, { source });
}

function append(builder: Builder, journal: Value, message: Message, fields: readonly Value[]): void {
  const { add, min, less, cast } = arithmetic(builder);
  const { start, capacity } = journalLogs[message.kind];
  const used = reserve(builder, journal, message.kind, recordLength(message));
  let next = add(cast(min(used, capacity), i32), start);
  for (const field of fields) {
    const tile = isTile(field) ? field : single(builder, field);
    const { shape } = tileType(tile);
    const offsets = add(positions(builder, shape), spread(builder, next, shape));
    const mask = less(offsets, start + capacity);
    builder.create(Scatter, { base: journal, flat: true, indices: [offsets], mask, value: asWords(builder, tile) });
    next = add(next, product(shape));
  }
}

/** The position of the first false element, or with none, the number of elements. */
function firstFalse(builder: Builder, condition: Value): Value {
  const { cast, select } = arithmetic(builder);
  if (!isTile(condition)) return cast(condition, i32);
  const { shape } = tileType(condition);
  const least = shape.reduceRight(
    (source, _, axis) => builder.value(Reduce, { source, kind: "min", axis }),
    select(condition, product(shape), positions(builder, shape)),
  );
  return builder.value(Item, { source: least });
}

/** `variable` is the flag of an assertion's team. */
function record(op: MessageOp, number: number, journal: Value, variable: Value | undefined): void {
  const builder = Builder.before(op);
  const math = arithmetic(builder);
  const message = messageOf(op);
  const head = [math.number(number, u64), ...gridPointOf(op)];
  if (op.is(Assert)) {
    const position = firstFalse(builder, op.condition);
    const hasFailed = math.less(position, product(message.shape));
    buildIf(builder, hasFailed, (inner) => append(inner, journal, message, [...head, position]));
    if (variable) builder.create(flow.Write, { variable, value: math.lessEqual(product(message.shape), position) });
  } else {
    append(builder, journal, message, [...head, ...op.values]);
  }
  op.erase();
}

/** A traced location is an object that finds its fields on demand, and an attribute is plain data. */
const asAttribute = ({ location: at, ...rest }: Message) => ({
  ...rest,
  location: at && { file: at.file, line: at.line, column: at.column },
});

function recordAll(program: ProgramOp, ops: readonly MessageOp[]): void {
  if (ops.length === 0) return;
  const messages = ops.map(messageOf);
  const journal = addTensorParameter(
    program,
    { kind: "tensor", name: "journal", dtype: u64, shape: [journalLength(messages)], role: "inout", zeroed: false },
    { unitAxis: 0, alignment: 8, wide: false },
  );
  program.update({ messages: messages.map(asAttribute) });
  const poll = (builder: Builder): Value => arithmetic(builder).less(0, reserve(builder, journal, "assert", 0));
  const asserting = new Set(ops.filter((op) => op.is(Assert)).map(teamOf));
  const flags = new Map([...asserting].map((team) => [team, stopAtFailures(team, poll)]));
  for (const [number, op] of ops.entries()) record(op, number, journal, flags.get(teamOf(op)));
}

export const recordMessages: Pass<unknown, ProgramOp> = {
  name: "record-messages",
  run: (program) =>
    recordAll(
      program,
      program.nested.filter((op) => op.is(Print) || op.is(Assert)),
    ),
};

/** For a target on which a failed assertion can stop its block. */
export const recordPrints: Pass<unknown, ProgramOp> = {
  name: "record-prints",
  run: (program) => recordAll(program, program.findAll(Print)),
};
