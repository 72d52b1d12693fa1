/** Holds the things that were last used, and lets go of the others. */
export class Recent<Key, Thing> {
  readonly #most: number;
  readonly #release: ((thing: Thing) => void) | undefined;
  /** A map keeps the order of insertion, so the first has rested longest. */
  readonly #things = new Map<Key, Thing>();
  #latest: Key | undefined;

  constructor(most: number, release?: (thing: Thing) => void) {
    this.#most = most;
    this.#release = release;
  }

  use(key: Key, make: () => Thing): Thing {
    const known = this.#things.get(key);
    if (known !== undefined && key === this.#latest) return known;
    const thing = known ?? make();
    this.#latest = key;
    this.#things.delete(key);
    this.#things.set(key, thing);
    for (const stale of this.#things.keys()) {
      if (this.#things.size <= this.#most) break;
      this.drop(stale);
    }
    return thing;
  }

  /** It does not count as a use. */
  get(key: Key): Thing | undefined {
    return this.#things.get(key);
  }

  /** The last used comes last. */
  get things(): Thing[] {
    return [...this.#things.values()];
  }

  drop(key: Key): void {
    const thing = this.#things.get(key);
    this.#things.delete(key);
    if (thing !== undefined) this.#release?.(thing);
  }

  dispose(): void {
    for (const key of this.#things.keys()) this.drop(key);
  }
}
