/** Runs trials in processes of their own, so that a crash, a hang or a lost device is blamed on one seed, and the rest go on. */
import { type ChildProcess, fork } from "node:child_process";
import type { Result, Task } from "./tasks.ts";

class Worker {
  #child: ChildProcess | undefined;

  async run(task: Task, patienceSeconds: number): Promise<Result> {
    this.#child ??= fork(process.argv[1], process.argv.slice(2));
    const child = this.#child;
    let timer: NodeJS.Timeout | undefined;
    const result = await new Promise<Result>((resolve) => {
      const fail = (text: string): void => resolve({ verdict: "failed", text });
      timer = setTimeout(fail, 1000 * patienceSeconds, `it did not end in ${patienceSeconds} s`);
      child.once("message", resolve).once("exit", (code, signal) => fail(`its process ended with ${signal ?? code}`));
      child.send(task);
    });
    clearTimeout(timer);
    child.removeAllListeners("message").removeAllListeners("exit");
    if (result.verdict === "failed") this.dismiss();
    return result;
  }

  dismiss(): void {
    this.#child?.kill("SIGKILL");
    this.#child = undefined;
  }
}

export interface Crew {
  share(tasks: Iterable<Task>, report: (task: Task, result: Result) => void): Promise<unknown>;
  dismiss(): void;
}

/** Each worker is this same program, which must then call `serve`. `tasks` is a generator, from which they all draw. */
export function crew(size: number, patienceSeconds: number): Crew {
  const workers = Array.from({ length: size }, () => new Worker());
  return {
    share: (tasks, report) =>
      Promise.all(
        workers.map(async (worker) => {
          for (const task of tasks) report(task, await worker.run(task, patienceSeconds));
        }),
      ),
    dismiss() {
      for (const worker of workers) worker.dismiss();
    },
  };
}

export function serve(attempt: (task: Task) => Promise<Result>): void {
  process.on("message", async (task: Task) => process.send?.(await attempt(task)));
}
