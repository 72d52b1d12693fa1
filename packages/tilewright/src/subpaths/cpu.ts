/** The devices that every machine has. */
import { cpu as processor } from "@backend/cpu";
import type { Device } from "@core/runtime";

export { reference } from "@backend/cpu";

/** The machine's own processor. `threads` is how many share a grid's points: TILEWRIGHT_THREADS, or else one for each core. */
export const cpu: Device & { threads: number } = processor;
