import { formatLocation } from "@core/ir";
import { type Finding, formatFinding } from "../finding.ts";
import { type LineCost, lineKey, Tally } from "./traffic.ts";

export interface CheckResults {
  /** The first of each kind between the same instructions and lines, in the order found. */
  readonly findings: readonly Finding[];
  /** In passes over the banks. */
  readonly bankConflicts: readonly LineCost[];
  /** In sectors. */
  readonly uncoalesced: readonly LineCost[];
}

/** Gathers results over any number of launches. */
export class Ledger {
  readonly passes = new Tally();
  readonly sectors = new Tally();
  readonly #findings = new Map<string, Finding>();

  add(finding: Finding): void {
    // Which of two parties came first is an accident of the schedule.
    const parties = new Set(finding.sites.map(({ instruction, location }) => lineKey(instruction, location)));
    const key = [finding.kind, ...(parties.size > 0 ? [...parties].sort() : [finding.message])].join("\n");
    if (!this.#findings.has(key)) this.#findings.set(key, finding);
  }

  get results(): CheckResults {
    return {
      findings: [...this.#findings.values()],
      bankConflicts: this.passes.wasteful,
      uncoalesced: this.sectors.wasteful,
    };
  }
}

function formatCosts(title: string, unit: string, lines: readonly LineCost[]): string[] {
  const row = ({ instruction, location, requests, taken, needed }: LineCost): string =>
    `  ${location ? formatLocation(location) : "unknown line"}  ${instruction} takes ${taken} ${unit} where ${needed} would do, in ${requests} ${requests === 1 ? "request" : "requests"}`;
  return lines.length === 0 ? [] : [[`${title}:`, ...lines.map(row)].join("\n")];
}

export function formatCheckResults({ findings, bankConflicts, uncoalesced }: CheckResults): string {
  return [
    ...findings.map(formatFinding),
    ...formatCosts("bank conflicts", "passes", bankConflicts),
    ...formatCosts("uncoalesced accesses", "sectors", uncoalesced),
    `${findings.length || "no"} ${findings.length === 1 ? "finding" : "findings"}`,
  ].join("\n\n");
}
