/** What is shown is in the address, so the browser's history works, and a link can name a view. */
export interface Route {
  readonly kernel?: number;
  /** Of a model, counted from 1 as its page does. */
  readonly launch?: number;
  readonly view?: string;
  readonly stage?: string;
  readonly layout?: number;
}

export function currentRoute(): Route {
  const fields = new URLSearchParams(location.hash.slice(1));
  const number = (name: string): number | undefined => (fields.has(name) ? Number(fields.get(name)) : undefined);
  const [view, stage] = ["view", "stage"].map((name) => fields.get(name) ?? undefined);
  return { kernel: number("kernel"), launch: number("launch"), view, stage, layout: number("layout") };
}

/** The address of the current route with these changes. */
export function linkTo(changes: Route): string {
  const fields = Object.entries({ ...currentRoute(), ...changes }).filter(([, value]) => value !== undefined);
  return `#${new URLSearchParams(fields.map(([name, value]) => [name, `${value}`]))}`;
}
