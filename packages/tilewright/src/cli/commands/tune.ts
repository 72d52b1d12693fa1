import type { Configuration, Trial } from "@core/runtime";
import { exampleCall } from "../../example.ts";
import { formatTime } from "../../quantities.ts";
import type { DeviceFlags } from "../flags.ts";
import { loadTunables } from "../kernel-file.ts";
import { withProgressBar } from "../progress.ts";
import { chosenDevice, chosenSizes, configured, formatCase } from "../settings.ts";

interface TuneFlags extends DeviceFlags {
  readonly runs?: number;
  readonly force?: boolean;
}

export async function tune(file: string, flags: TuneFlags): Promise<boolean> {
  const exported = await loadTunables(file);
  const device = chosenDevice(flags);
  for (const { name, tunable } of exported) {
    const family = configured(tunable, flags);
    const sizes = chosenSizes(family.untuned, flags);
    const args = exampleCall(family.untuned, sizes, device);
    const { configuration, milliseconds, trials, path } = await withProgressBar((onProgress) =>
      family.tune(args, { device, force: flags.force, runs: flags.runs, onProgress }),
    );
    for (const trial of trials) console.log(formatTrial(trial));
    const best = `${formatConfiguration(configuration)}, ${formatTime(milliseconds)}`;
    console.log(`best for ${formatCase(name, sizes)} on ${device.name}: ${best}`);
    if (trials.length === 0) console.error(`note: this was stored in ${path}; --force searches again`);
    else console.error(path ? `note: stored in ${path}` : "note: nothing is stored, since the cache cannot be written");
  }
  return true;
}

const formatConfiguration = (configuration: Configuration): string =>
  Object.entries(configuration)
    .map((entry) => entry.join("="))
    .join(" ") || "the defaults";

function formatTrial(trial: Trial): string {
  const configuration = formatConfiguration(trial.configuration);
  if (trial.outcome === "timed") return `${formatTime(trial.milliseconds).padStart(10)}  ${configuration}`;
  return `${trial.outcome.padStart(10)}  ${configuration}: ${trial.reason}`;
}
