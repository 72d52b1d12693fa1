import type { Executable } from "./device.ts";
import { HostDevice } from "./host-device.ts";

/** For this package's tests, which need somewhere to keep tensors and run no program. */
export class MemoryDevice extends HostDevice {
  constructor(name = "host") {
    super(name, {
      name,
      largestCluster: 1,
      hasAsyncTensorCores: false,
      hasCopyEngine: false,
      waveSize: 1,
      multiprocessors: 1,
      sharedBytes: 0,
    });
  }

  load(): Executable {
    throw new Error(`${this.name} runs no program`);
  }
}
