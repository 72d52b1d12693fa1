/** A kernel's fault shows at whichever call of the driver comes next. So the kernels that may still be running are remembered. */
import { Refusal } from "@core/ir";
import type { Driver } from "@native/addon";
import { OutOfMemory } from "../storage.ts";

/** The errors after which a process cannot use its card again: CUDA Driver API, "CUresult", and HIP's like-named ones. */
const fatal =
  /CUDA_ERROR_(ILLEGAL_(ADDRESS|INSTRUCTION)|MISALIGNED_ADDRESS|INVALID_(ADDRESS_SPACE|PC)|HARDWARE_STACK_ERROR|LAUNCH_(FAILED|TIMEOUT)|ASSERT|CONTAINED)\b|hipError(IllegalAddress|LaunchFailure|LaunchTimeOut|Assert)\b/;

const exhausted = /CUDA_ERROR_OUT_OF_MEMORY|hipErrorOutOfMemory/;
const unloadable = /CUDA_ERROR_(INVALID_IMAGE|NO_BINARY_FOR_GPU)|hipError(InvalidImage|NoBinaryForGpu)/;

const mostNamed = 8;

export class DeviceFault extends Error {
  override readonly name = "DeviceFault";

  constructor(suspects: readonly string[], cause: Error) {
    const more = suspects.length > mostNamed ? `, or ${suspects.length - mostNamed} more` : "";
    const culprit =
      suspects.length > 1 ? `one of ${suspects.slice(0, mostNamed).join(", ")}${more}` : (suspects[0] ?? "a kernel");
    const lines = [
      `${culprit} faulted on the card: ${cause.message}`,
      "the card's context is lost, with all its tensors, until the process starts again",
      "`tilewright check` finds a bad access by its line, with no card",
    ];
    super(lines.join("\n  note: "), { cause });
  }
}

/** A kernel or a graph. */
type Work = object;

/**
 * The same driver. Once a kernel has faulted, each call throws one `DeviceFault`, but for `free`, which has nothing left to do.
 * Work is held until it has been waited for, so the collector cannot unload a kernel that still runs.
 */
export function watchingForFaults(driver: Driver): Driver {
  /** For each stream, the work since it was last waited for. */
  const running = new Map<object, Set<Work>>();
  /** The work that is being waited for off this thread. */
  const awaited = new Set<Set<Work>>();
  /** For a kernel its name, and for a graph its kernels. */
  const contents = new WeakMap<Work, string | Set<Work>>();
  let captured: Set<Work> | undefined;
  let fault: DeviceFault | undefined;

  function queued(stream: object, work: Work): void {
    const known = captured ?? running.get(stream);
    if (known) known.add(work);
    else running.set(stream, new Set([work]));
  }

  const namesIn = (work: string | Set<Work> = new Set()): string[] =>
    typeof work === "string" ? [work] : [...work].flatMap((each) => namesIn(contents.get(each)));

  function explain(error: unknown): never {
    if (!(error instanceof Error)) throw error;
    if (fatal.test(error.message))
      fault ??= new DeviceFault([...new Set([...awaited, ...running.values()].flatMap(namesIn))], error);
    if (fault) throw fault;
    if (exhausted.test(error.message)) throw new OutOfMemory("the card", error.message);
    if (!unloadable.test(error.message)) throw error;
    throw new Refusal(`the driver cannot load a kernel: ${error.message}`, {
      notes: [
        "it may be of an older major version than the compiler that made the kernel: update it, or use an older toolkit",
      ],
    });
  }

  const watching: Driver = {
    ...driver,
    free: (address) => (fault ? undefined : driver.free(address)),
    loadKernel(module, shape) {
      const kernel = driver.loadKernel(module, shape);
      contents.set(kernel, shape.name);
      return kernel;
    },
    launch(stream, kernel, blocks, parameters) {
      driver.launch(stream, kernel, blocks, parameters);
      queued(stream, kernel);
    },
    replay(stream, graph) {
      driver.replay(stream, graph);
      queued(stream, graph);
    },
    beginCapture(stream) {
      driver.beginCapture(stream);
      captured = new Set();
    },
    endCapture(stream) {
      const kernels = captured ?? new Set();
      captured = undefined;
      const graph = driver.endCapture(stream);
      contents.set(graph, kernels);
      return graph;
    },
    synchronize(stream) {
      driver.synchronize(stream);
      running.delete(stream);
    },
    read(stream, address, bytes) {
      driver.read(stream, address, bytes);
      running.delete(stream);
    },
    synchronizeAsync(stream) {
      // More may be queued while this waits.
      const work = running.get(stream) ?? new Set();
      running.delete(stream);
      awaited.add(work);
      return driver
        .synchronizeAsync(stream)
        .catch(explain)
        .finally(() => awaited.delete(work));
    },
  };

  const guarded = ([name, call]: [string, (...args: unknown[]) => unknown]): [string, unknown] => [
    name,
    (...args: unknown[]) => {
      if (fault && name !== "free") throw fault;
      try {
        return call(...args);
      } catch (error) {
        return explain(error);
      }
    },
  ];
  return Object.fromEntries(Object.entries(watching).map(guarded)) as unknown as Driver;
}
