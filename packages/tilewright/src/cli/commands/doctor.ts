import { cacheFolder, type Device } from "@core/runtime";
import { type Backend, backends, targetNames } from "../../backends.ts";
import { device } from "../../devices.ts";

const describeCard = ({ info, target }: Device): string => `ready: ${info?.name}, as ${target.name}`;

function describeBackend({ name, compiler, card }: Backend): [string, string][] {
  const orMissing = (reason: string | undefined, describe: () => string): string =>
    reason ? `missing: ${reason}` : describe();
  const rows: [string, string][] = [[compiler.name, orMissing(compiler.whyMissing(), () => "ready")]];
  if (card) rows.push([name, orMissing(card.whyMissing(), () => describeCard(card.open()))]);
  return rows;
}

/** Something missing is an answer, and no failure. */
export async function doctor(): Promise<boolean> {
  const rows = [
    ["Node", `${process.versions.node} on ${process.platform} ${process.arch}`],
    ["cpu", "ready"],
    ["sim:ARCH", `ready, for ${targetNames.join(", ")}`],
    ...backends.flatMap(describeBackend),
    ["auto", device().name],
    ["cache", cacheFolder()],
  ];
  for (const [label, text] of rows) console.log(`${label.padEnd(10)}${text}`);
  return true;
}
