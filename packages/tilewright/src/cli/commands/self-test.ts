/** Runs the project's own cases, each a small program with expected values from elsewhere, on this machine's card. */
import { Refusal } from "@core/ir";
import type { Device } from "@core/runtime";
import { device, firstUsableCard } from "../../devices.ts";

export interface SelfTestFlags {
  readonly selfTest?: string | true;
  readonly device?: string;
}

interface Case {
  readonly name: string;
  /** Throws on a wrong value. */
  run(device: Device): unknown;
}

/** Lists of cases, by their titles. */
export type Suite = Readonly<Record<string, readonly Case[]>>;

/** It is bundled beside the command. */
const loadSuite = async (): Promise<Suite> => (await import(new URL("suite.mjs", import.meta.url).href)).suite;

/** A bad access on a card may end the process, and the last name shown is then the culprit's. */
function announce(title: string): void {
  const { isTTY, columns } = process.stderr;
  if (isTTY || title) process.stderr.write(isTTY ? `\r\x1b[K${title.slice(0, columns - 1)}` : `${title}\n`);
}

async function failureOf({ run }: Case, chosen: Device): Promise<string | undefined> {
  try {
    await run(chosen);
    // A fault in a kernel whose result nothing read would otherwise be blamed on the next case.
    chosen.synchronize();
    return undefined;
  } catch (error) {
    return String(error).split("\n").slice(0, 4).join("\n    ");
  }
}

export async function selfTest({ selfTest: pattern, device: name = "auto" }: SelfTestFlags): Promise<boolean> {
  if (name === "auto" && firstUsableCard().missing)
    throw new Refusal("there is no card to test", { notes: ["--device sim:ARCH runs the suite in the simulator"] });
  const chosen = device(name);
  const isWanted = (title: string): boolean => typeof pattern !== "string" || title.includes(pattern);
  const lists = Object.entries(await loadSuite())
    .map(([list, cases]) => ({ list, cases: cases.filter(({ name }) => isWanted(`${list}: ${name}`)) }))
    .filter(({ cases }) => cases.length > 0);
  if (lists.length === 0) throw new Refusal(`no case has ${JSON.stringify(pattern)} in its name`);

  console.log(`\nself-test on ${chosen.name}`);
  let [passed, failed] = [0, 0];
  for (const { list, cases } of lists) {
    const passedBefore = passed;
    for (const each of cases) {
      announce(`${list}: ${each.name}`);
      const failure = await failureOf(each, chosen);
      announce("");
      if (failure === undefined) passed++;
      else {
        console.log(`FAIL ${list}: ${each.name}: ${failure}`);
        failed++;
      }
    }
    console.log(`${list}: ${passed - passedBefore} of ${cases.length}`);
  }
  console.log(`${passed} passed, ${failed} failed`);
  return failed === 0;
}
