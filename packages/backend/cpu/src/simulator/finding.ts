import { formatDiagnostic, formatLocation, type Location } from "@core/ir";

export type FindingKind =
  | "race"
  | "missing fence"
  /** Something was used, or a block ended, before asynchronous work on it was waited for. */
  | "in flight"
  | "deadlock"
  | "divergence"
  | "uninitialised"
  | "out of bounds"
  | "misaligned"
  /** An instruction or a launch breaks another rule of the vendor's manual. */
  | "illegal";

/** One party to a finding: a thread, or a whole warp, at an instruction. */
export interface Site {
  readonly block: number;
  readonly warp: number;
  readonly lane?: number;
  readonly instruction: string;
  readonly location?: Location;
  /** A phrase that follows the thread's name: "writes it", "waits at barrier 1". */
  readonly action?: string;
}

/** Something wrong that a kernel did. Its first site is where it showed. */
export interface Finding {
  readonly kind: FindingKind;
  readonly message: string;
  readonly sites: readonly Site[];
  /** For a fault of the launch itself, in which no thread has a part. */
  readonly location?: Location;
}

function formatSite({ block, warp, lane, instruction, location, action }: Site): string {
  const thread = `block ${block}, warp ${warp}${lane === undefined ? "" : `, lane ${lane}`}`;
  return `${thread}${action ? ` ${action}` : ""} (${instruction}${location ? ` at ${formatLocation(location)}` : ""})`;
}

export const formatFinding = ({ kind, message, sites, location }: Finding): string =>
  formatDiagnostic(`${kind}: ${message}`, { location: location ?? sites[0]?.location, notes: sites.map(formatSite) });

/** Ends a simulated launch, where a card would trap, hang or do something undefined. */
export class SimulationFault extends Error {
  override readonly name = "SimulationFault";
  readonly finding: Finding;

  constructor(finding: Finding) {
    super(formatFinding(finding));
    this.finding = finding;
  }
}
