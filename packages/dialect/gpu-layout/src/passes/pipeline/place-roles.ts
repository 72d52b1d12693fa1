/** Gives each role its warps of the block, and its share of the registers. */
import { type Operation, Refusal } from "@core/ir";
import { blocksByMemory } from "../../analysis/occupancy.ts";
import { Copy } from "../../ir/block/memory.ts";
import type { CompilerOptions } from "../../ir/block/program.ts";
import { Role, type RoleOp } from "../../ir/block/roles.ts";
import { Dot } from "../../ir/block/tiles.ts";
import { isTile, tileType } from "../../ir/block/types.ts";
import { launchesOf, note } from "../../ir/kernels.ts";
import { residentBlocks } from "../../ir/schedule/annotations.ts";
import { CopyAsync, channelOf, GatherAsync, IssueDot } from "../../ir/schedule/ops.ts";
import type { LaunchOp } from "../../ir/thread/ops.ts";
import { product, roundUp } from "../../layout/extent.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { RegisterHandOver, Target } from "../../target/target.ts";
import { registersToAssemble } from "./limit-registers.ts";

/** What a role that only copies needs: little to issue bulk copies, and more to move the data itself. */
const copyingRegisters = { bulk: 24, plain: 72 };
/** What the warp that issues products needs, for their descriptors. */
export const issuingRegisters = 40;
/** A second block is worth having on a multiprocessor only if it leaves the computing warps this many. */
const ampleRegisters = 208;

/** The tiles of a role that issues gathers are only their offsets. */
const computes = (role: RoleOp): boolean =>
  !role.findAll(GatherAsync).some(({ channel }) => channelOf(channel).transport === "barriers") &&
  role.nested.some(({ results }) => results.some((value) => isTile(value) && product(tileType(value).shape) > 1));

const movesData = (op: Operation): boolean =>
  op.is(GatherAsync) || (op.is(CopyAsync) && op.engine !== "bulk") || (op.is(Copy) && !op.barrier);

const issues = (role: RoleOp): boolean => role.findAll(IssueDot).length > 0;

/** Undefined for a role that takes all that it can get. */
const needOf = (role: RoleOp): number | undefined =>
  role.registers ??
  (computes(role)
    ? undefined
    : issues(role)
      ? issuingRegisters
      : copyingRegisters[role.nested.some(movesData) ? "plain" : "bulk"]);

const sumOf = (roles: readonly RoleOp[], term: (role: RoleOp) => number): number =>
  roles.reduce((total, role) => total + term(role), 0);

interface Registers {
  readonly atEntry: number;
  /** For each thread of the roles that have no need of their own. */
  readonly rest: number;
}

/** Undefined where handing over gains nothing, and no role has asked for it. */
function shareRegisters(
  launch: LaunchOp,
  roles: readonly RoleOp[],
  target: Target,
  handOver: RegisterHandOver,
  cap: number,
): Registers | undefined {
  const { registersPerSm, registersPerThread, warpsPerBlock } = target.limits;
  const roundDown = (count: number): number => Math.floor(count / handOver.step) * handOver.step;
  const warpsOf = (role: RoleOp): number => roundUp(role.warps, handOver.warps);
  const open = roles.filter((role) => needOf(role) === undefined);
  const [warps, openWarps] = [sumOf(roles, warpsOf), sumOf(open, warpsOf)];
  const needed = sumOf(roles, (role) => (needOf(role) ?? 0) * warpsOf(role));
  const assembled = Math.max(0, ...launch.findAll(Dot).map((dot) => registersToAssemble(dot, target)));
  const withBlocks = (blocks: number): Registers => {
    const enough = roundUp(Math.max(assembled, (handOver.most * openWarps + needed) / warps), handOver.step);
    const atEntry = roundDown(
      Math.min(registersPerSm / (blocks * warps * target.waveSize), registersPerThread, enough, cap),
    );
    return { atEntry, rest: Math.min(handOver.most, roundDown((atEntry * warps - needed) / Math.max(1, openWarps))) };
  };
  const twoFit = blocksByMemory(launch, target) >= 2;
  const halved = withBlocks(2);
  const isHalved = twoFit && halved.atEntry >= assembled && halved.rest >= ampleRegisters;
  const registers = isHalved ? halved : withBlocks(1);
  const stated = roles.filter((role) => role.registers);
  if (!isHalved && residentBlocks.of(launch)) return undefined;
  if (stated.length === 0) {
    const isWhole = open.length > 0 && open.every((role) => role.warps === warpsOf(role));
    return isWhole && warps <= warpsPerBlock && registers.rest > registers.atEntry ? registers : undefined;
  }
  const { least, most, step } = handOver;
  const odd = stated.find(({ registers: count = 0 }) => count < least || count > most || count % step !== 0);
  if (odd)
    throw new Refusal(`a role's registers are a multiple of ${step} from ${least} to ${most}`, {
      location: odd.location,
    });
  if (warps <= warpsPerBlock && registers.rest >= (open.length > 0 ? least : 0)) return registers;
  const asked = (needed + least * openWarps) * target.waveSize;
  throw new Refusal(
    `these roles need ${asked} registers in ${warps} warps, and the block has ${registers.atEntry * warps * target.waveSize} in at most ${warpsPerBlock}`,
    {
      location: stated[0].location,
      notes: [
        `registers change hands in groups of ${handOver.warps} warps, so a smaller role counts as that many`,
        ...(registers.atEntry === roundDown(cap)
          ? [`maxRegisters gives each thread ${registers.atEntry} to start with`]
          : []),
      ],
    },
  );
}

function describe(role: RoleOp, registers: number | undefined): string {
  const [one, many] = computes(role)
    ? ["computes", "compute"]
    : issues(role)
      ? ["issues products"]
      : ["copies", "copy"];
  const doing = role.warps === 1 ? `1 warp ${one}` : `${role.warps} warps ${many}`;
  return registers ? `${doing} with ${registers} registers` : doing;
}

function place(launch: LaunchOp, target: Target, handOver: RegisterHandOver, options: CompilerOptions): void {
  const roles = launch.findAll(Role);
  const { registerHandOver = true, maxRegisters = Number.POSITIVE_INFINITY } = options;
  // Registers change hands in groups of warps, and the idle warps of those would keep a third block out.
  const handsOver = (registerHandOver && (residentBlocks.of(launch) ?? 1) <= 2) || roles.some((role) => role.registers);
  const shared = handsOver ? shareRegisters(launch, roles, target, handOver, maxRegisters) : undefined;
  // Warps that issue a product together start at a multiple of their number.
  const rank = (role: RoleOp): number => 2 * Number(role.warps % handOver.warps !== 0) + Number(!computes(role));
  const shares: string[] = [];
  let firstWarp = 0;
  for (const role of roles.sort((a, b) => rank(a) - rank(b))) {
    const registers = shared && (needOf(role) ?? shared.rest);
    shares.push(describe(role, registers));
    role.update({ firstWarp, registers });
    firstWarp += shared ? roundUp(role.warps, handOver.warps) : role.warps;
  }
  launch.update({ warps: firstWarp, registers: shared?.atEntry });
  note(launch, `${shares.join(", and ")}; they ${shared ? "hand over registers" : "keep their registers"}`);
}

export const placeRoles: ProgramPass = {
  name: "place-roles",
  run(program, { target }) {
    for (const launch of launchesOf(program))
      if (target.bulkCopies && launch.findAll(Role).length > 0)
        place(launch, target, target.bulkCopies.handOver, program.options ?? {});
  },
};
