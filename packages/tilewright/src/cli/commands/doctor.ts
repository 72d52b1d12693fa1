import { cpu } from "@backend/cpu";
import { cacheFolder, type Device } from "@core/runtime";
import { type Backend, backends, targetNames } from "../../backends.ts";
import { cardsOf, chooseDevice } from "../../devices.ts";
import { version } from "../../manifest.ts";
import { type SelfTestFlags, selfTest } from "./self-test.ts";

const describeCard = ({ info, target }: Device): string =>
  `ready: ${info?.name}, as ${target.name}, with ${target.multiprocessors} multiprocessors`;

function describeProcessor(): string {
  const { compiler, threads } = cpu;
  if (compiler.missing !== undefined)
    return `slow, as JavaScript, since ${compiler.missing}. Native code takes the addon, and gcc or clang as cc or TILEWRIGHT_CC`;
  const { command, version, vectors } = compiler.value;
  return `ready: ${threads} threads, with vectors of ${8 * vectors.vectorBytes} bits, by ${command} ${version}`;
}

function describeCompiler({ compiler, targetNames }: Backend): string {
  const unknown = targetNames.filter((name) => compiler.whyMissing(name));
  return `ready: ${compiler.identity()}${unknown.length > 0 ? `, which does not know ${unknown.join(", ")}` : ""}`;
}

function describeBackend(backend: Backend): string[][] {
  const { compiler } = backend;
  const orMissing = (reason: string | undefined, describe: () => string): string =>
    reason ? `missing: ${reason}` : describe();
  return [
    [compiler.name, orMissing(compiler.whyMissing(), () => describeCompiler(backend))],
    ...cardsOf(backend).map((card) => [card.name, orMissing(card.whyUnusable(), () => describeCard(card.open()))]),
  ];
}

/** Something missing is an answer, and no failure. */
export async function doctor(flags: SelfTestFlags): Promise<boolean> {
  const rows = [
    ["version", version],
    ["Node", `${process.versions.node} on ${process.platform} ${process.arch}`],
    ["cpu", describeProcessor()],
    ["reference", "ready"],
    ["sim:ARCH", `ready, for ${targetNames.join(", ")}`],
    ...backends.flatMap(describeBackend),
    ["auto", chooseDevice("auto").name],
    ["cache", cacheFolder()],
  ];
  for (const [label, text] of rows) console.log(`${label.padEnd(10)}${text}`);
  return flags.selfTest === undefined || selfTest(flags);
}
