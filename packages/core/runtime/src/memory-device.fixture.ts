import type { Executable, TargetInfo } from "./device.ts";
import { HostDevice } from "./host-device.ts";

/** For this package's tests, which need somewhere to keep tensors and run no program. */
export class MemoryDevice extends HostDevice {
  readonly target: TargetInfo;

  constructor(name = "host") {
    super(name);
    this.target = {
      name,
      largestCluster: 1,
      hasAsyncTensorCores: false,
      hasCopyEngine: false,
      waveSize: 1,
      multiprocessors: 1,
      sharedBytes: 0,
    };
  }

  load(): Executable {
    throw new Error(`${this.name} runs no program`);
  }
}
