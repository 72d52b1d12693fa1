/** What one kernel costs. The figures that only the vendor's compiler knows are null where it is not installed. */
export interface KernelReport {
  readonly name: string;
  /** For each thread. */
  readonly registers: number | null;
  readonly spillBytes: number | null;
  readonly stackBytes: number | null;
  /** For each block. */
  readonly sharedBytes: number;
  readonly threads: number;
  /** How many blocks one multiprocessor holds at once. */
  readonly blocksPerSm: number | null;
  /** What else the vendor counts, by its own names. */
  readonly vendorFigures?: Readonly<Record<string, number>>;
  /** What makes the kernel slower than it should be. */
  readonly warnings: readonly string[];
  /** What the compiler chose, such as the number of stages. */
  readonly notes: readonly string[];
}

/** What a kernel or a model costs on one target. */
export interface Report {
  /** The target's name. */
  readonly target: string;
  readonly scratchBytes: number;
  /** One for each launch. */
  readonly kernels: readonly KernelReport[];
}

function formatBytes(bytes: number): string {
  return bytes < 1024 ? `${bytes} B` : `${Number((bytes / 1024).toFixed(1))} KiB`;
}

/** A kernel's figures as people read them. Those that every vendor has come first. */
export function figuresOf(kernel: KernelReport): (readonly [label: string, value: string])[] {
  const figure = (label: string, value: number | null, format: (value: number) => string = String) =>
    [label, value === null ? "unknown" : format(value)] as const;
  return [
    figure("threads", kernel.threads),
    figure("registers", kernel.registers),
    figure("spills", kernel.spillBytes, formatBytes),
    figure("stack frame", kernel.stackBytes, formatBytes),
    figure("shared memory", kernel.sharedBytes, formatBytes),
    figure("blocks per SM", kernel.blocksPerSm),
    ...Object.entries(kernel.vendorFigures ?? {}).map(([label, value]) => figure(label, value)),
  ];
}

function formatKernel(kernel: KernelReport, target: string): string[] {
  return [
    `${kernel.name} on ${target}`,
    ...figuresOf(kernel).map(([label, value]) => `  ${label.padEnd(15)}${value}`),
    ...kernel.notes.map((note) => `  note: ${note}`),
    ...kernel.warnings.map((warning) => `  warning: ${warning}`),
  ];
}

export function formatReport({ target, scratchBytes, kernels }: Report): string {
  const scratch = scratchBytes > 0 ? [`scratch memory: ${formatBytes(scratchBytes)}`] : [];
  return [...kernels.flatMap((kernel) => formatKernel(kernel, target)), ...scratch].join("\n");
}
