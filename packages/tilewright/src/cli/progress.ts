import { Presets, SingleBar } from "cli-progress";

interface Progress {
  readonly phase: string;
  readonly done: number;
  readonly total: number;
}

/** A bar on standard error, which starts again at each phase. A log that is no terminal gets a line now and then, or with `quiet` none. */
export async function withProgressBar<Result>(
  work: (onProgress: (progress: Progress) => void) => Promise<Result>,
  quiet = false,
): Promise<Result> {
  const format = "{phase} {bar} {value}/{total}";
  const bar = new SingleBar(
    { format, stream: process.stderr, clearOnComplete: true, noTTYOutput: !quiet },
    Presets.shades_classic,
  );
  try {
    return await work(({ phase, done, total }) => {
      if (done > 0) return bar.update(done);
      bar.stop();
      bar.start(total, 0, { phase: phase.padEnd(9) });
    });
  } finally {
    bar.stop();
  }
}

/** For a model's kernels. */
export const withCompilingBar = <Result>(
  work: (onProgress: (done: number, total: number) => void) => Promise<Result>,
): Promise<Result> => withProgressBar((show) => work((done, total) => show({ phase: "compiling", done, total })), true);
