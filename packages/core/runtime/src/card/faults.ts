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

/** These only let go of memory, or read what has reached the host already. */
const outlastingFaults: ReadonlySet<string> = new Set<keyof Driver>([
  "free",
  "pinnedBytes",
  "isPinnedShared",
  "releasePinned",
  "lendPinned",
]);

/**
 * The same driver. Once a kernel has faulted, each call that needs the card throws one `DeviceFault`.
 * Work is held until it has been waited for, so the collector cannot unload a kernel that still runs.
 */
export function watchingForFaults(driver: Driver): Driver {
  /** For each stream, the work since it was last waited for, and the clock when each was last queued. */
  const running = new Map<object, Map<Work, number>>();
  /** Where and when each event was last recorded. */
  const marks = new WeakMap<object, { readonly stream: object; readonly at: number }>();
  let clock = 0;
  /** The work that is being waited for off this thread. */
  const awaited = new Set<Set<Work>>();
  /** For a kernel its name, and for a graph its kernels. */
  const contents = new WeakMap<Work, string | Set<Work>>();
  let captured: Set<Work> | undefined;
  let fault: DeviceFault | undefined;

  function queued(stream: object, work: Work): void {
    if (captured) captured.add(work);
    else running.set(stream, (running.get(stream) ?? new Map<Work, number>()).set(work, ++clock));
  }

  function happened(event: object): void {
    const mark = marks.get(event);
    const works = mark && running.get(mark.stream);
    if (!works) return;
    for (const [work, at] of works) if (at <= mark.at) works.delete(work);
  }

  const namesIn = (work: string | Set<Work> = new Set()): string[] =>
    typeof work === "string" ? [work] : [...work].flatMap((each) => namesIn(contents.get(each)));

  function explain(error: unknown): never {
    if (!(error instanceof Error)) throw error;
    if (fatal.test(error.message)) {
      const unawaited = [...running.values()].map((works) => new Set(works.keys()));
      fault ??= new DeviceFault([...new Set([...awaited, ...unawaited].flatMap(namesIn))], error);
    }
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
    allocatePinnedAsync: (byteLength) => driver.allocatePinnedAsync(byteLength).catch(explain),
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
    beginRevisableCapture(stream) {
      driver.beginRevisableCapture(stream);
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
    record(stream, event) {
      driver.record(stream, event);
      if (!captured) marks.set(event, { stream, at: clock });
    },
    hasHappened(event) {
      if (!driver.hasHappened(event)) return false;
      happened(event);
      return true;
    },
    async synchronizeEventsAsync(events) {
      await driver.synchronizeEventsAsync(events).catch(explain);
      for (const event of events) happened(event);
    },
    synchronizeAsync(stream) {
      // More may be queued while this waits.
      const work = new Set(running.get(stream)?.keys());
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
      if (fault && !outlastingFaults.has(name)) throw fault;
      try {
        return call(...args);
      } catch (error) {
        return explain(error);
      }
    },
  ];
  return Object.fromEntries(Object.entries(watching).map(guarded)) as unknown as Driver;
}
