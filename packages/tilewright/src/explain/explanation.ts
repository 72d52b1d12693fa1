/** All that a page of `tilewright explain` shows, as plain data. The command makes it, and the viewer in the page reads it. */

/** A line of the user's source, as `FILE:LINE`, with the file by its number. */
export type Place = `${number}:${number}`;

export interface Placed {
  readonly place?: Place;
}

export interface Filled extends Placed {
  /** The lines whose copies fill it. */
  readonly fills?: readonly Place[];
}

export interface SourceFile {
  readonly name: string;
  readonly lines: readonly string[];
}

export interface Listing {
  readonly stage: string;
  /** In these, `#L3` stands for the kernel's layout of that number. */
  readonly lines: readonly string[];
  readonly places: readonly (Place | null)[];
}

export interface LayoutPicture {
  readonly text: string;
  readonly shape: readonly number[];
  /** Whether a user would know the tile, which a reduction's halves are not. */
  readonly isPrincipal: boolean;
  /** What has it: names, or roles such as "product". */
  readonly uses: readonly string[];
  readonly places: readonly Place[];
  /** The picture's cells in a row. Leading axes are stacked, a long vector wraps, and a large tile is cut short. */
  readonly columns: number;
  /** For each cell, the first thread and register that hold it, or else where it lies in its buffer. */
  readonly cells:
    | { readonly threads: readonly number[]; readonly registers: readonly number[]; readonly copies: number }
    | { readonly byteOffsets: readonly number[] };
}

/** Some bytes that are in use for some time, in shared memory or in a model's arena. */
export interface Extent extends Filled {
  readonly name: string;
  readonly type: string;
  readonly offset: number;
  readonly bytes: number;
  /** Into how many equal parts it divides. */
  readonly slots: number;
  /** As fractions of the whole run. */
  readonly life: readonly [from: number, to: number];
  /** The channel whose slots these are, or the launch that writes it. */
  readonly owner?: number;
}

export interface Step extends Placed {
  readonly kind: "copy" | "wait" | "product" | "arithmetic" | "memory" | "loop" | "branch";
  readonly label: string;
  readonly channel?: number;
  readonly body?: readonly Step[];
}

export interface WarpRole {
  readonly name: string;
  readonly firstWarp: number;
  readonly warps: number;
  readonly registers?: number;
  readonly steps: readonly Step[];
}

export interface ChannelSummary extends Filled {
  readonly buffers: readonly string[];
  readonly depth: number;
  readonly slotBytes: number;
  readonly description: string;
}

export interface Remark extends Placed {
  readonly text: string;
  readonly isWarning: boolean;
}

export type Figure = readonly [label: string, value: string];

export interface LaunchSummary {
  readonly name: string;
  readonly figures: readonly Figure[];
  readonly remarks: readonly Remark[];
  readonly warps: number;
  readonly roles: readonly WarpRole[];
  readonly channels: readonly ChannelSummary[];
  readonly sharedMemory: readonly Extent[];
}

export interface KernelExplanation {
  readonly name: string;
  /** The numbers of the files that it comes from, the one with most of it first. */
  readonly files: readonly number[];
  readonly listings: readonly Listing[];
  readonly layouts: readonly LayoutPicture[];
  readonly launches: readonly LaunchSummary[];
}

export interface GraphArray {
  readonly name: string;
  readonly type: string;
}

export interface FusedKernel {
  /** Its number among the page's kernels. Equal ones share it. */
  readonly kernel: number;
  readonly operations: readonly string[];
  /** What the model calls the values that it computes. */
  readonly names: readonly string[];
  /** `from` is the launch that writes it. An input of the model has none. */
  readonly reads: readonly (GraphArray & { readonly from?: number })[];
  readonly weightBytes: number;
  readonly writes: readonly (GraphArray & { readonly reason: string })[];
  readonly text: string;
  readonly milliseconds?: number;
}

/** A kernel that takes longer than its bytes and its products must. The times are those of all its launches together. */
export interface AboveFloor {
  readonly launches: readonly number[];
  readonly milliseconds: number;
  readonly floor: number;
}

export interface ModelExplanation {
  readonly figures: readonly Figure[];
  readonly inputs: readonly GraphArray[];
  readonly launches: readonly FusedKernel[];
  readonly arena: readonly Extent[];
  /** The device on which they were timed. */
  readonly timedOn?: string;
  /** The few that lose the most time, the worst first. */
  readonly aboveFloor?: readonly AboveFloor[];
}

export interface Explanation {
  readonly title: string;
  readonly target: { readonly name: string; readonly waveSize: number; readonly sharedBytes: number };
  readonly files: readonly SourceFile[];
  readonly kernels: readonly KernelExplanation[];
  readonly model?: ModelExplanation;
}
