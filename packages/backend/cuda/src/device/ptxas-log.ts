/** What `ptxas -v` says of one kernel. */
export interface KernelResources {
  readonly registers: number;
  /** The bytes of spill stores. */
  readonly spillBytes: number;
  readonly stackBytes: number;
  readonly staticSharedBytes: number;
  readonly warnings: readonly string[];
}

/** ptxas files its worst news as mere information: that it serialised wgmma, added a wait, or ignored setmaxnreg. */
const isWarning = (line: string): boolean =>
  /^ptxas warning|^\S+\(\d+\): warning|Potential Performance Loss|setmaxnreg.* ignored| is injected /.test(line);

/** A line of the PTX means nothing to a kernel's author, and without it the repeats of an unrolled loop are one. */
const tidy = (line: string): string => line.replace(/^ptxas \w+\s*: (\(C\d+\) )?| in around line \d+/g, "").trim();

/** The resources of each kernel in NVRTC's log, by its symbol. */
export function parsePtxasLog(log: string): Map<string, KernelResources> {
  const sections = log.split("Compiling entry function '").slice(1);
  const names = sections.map((section) => section.slice(0, section.indexOf("'")));
  const warnings = log.split("\n").filter(isWarning).map(tidy);
  // A warning may come before its kernel's section. One that names no kernel is given to all.
  const concerns = (warning: string, name: string): boolean =>
    warning.includes(`'${name}'`) || !names.some((other) => warning.includes(`'${other}'`));

  return new Map(
    sections.map((section, position) => {
      const name = names[position];
      // The first match is the kernel's own: the functions that it calls come after it.
      const figure = (pattern: RegExp): number => Number(pattern.exec(section)?.[1] ?? 0);
      const resources: KernelResources = {
        registers: figure(/Used (\d+) registers/),
        spillBytes: figure(/(\d+) bytes spill stores/),
        stackBytes: figure(/(\d+) bytes stack frame/),
        staticSharedBytes: figure(/(\d+) bytes smem/),
        warnings: [...new Set(warnings.filter((warning) => concerns(warning, name)))],
      };
      return [name, resources];
    }),
  );
}
