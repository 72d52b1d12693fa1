/** Asynchronous work that is committed in groups and waited for by count, as cp.async, bulk stores and wgmma all are. */
export class Groups<Work> {
  #open: Work[] = [];
  readonly #committed: Work[][] = [];

  add(work: Work): void {
    this.#open.push(work);
  }

  /** An empty group counts as any other. */
  commit(): void {
    this.#committed.push(this.#open);
    this.#open = [];
  }

  /** Takes the work that a wait for all but `pending` groups must finish, oldest first. Uncommitted work stays. */
  takeAllBut(pending: number): Work[] {
    return this.#committed.splice(0, Math.max(0, this.#committed.length - pending)).flat();
  }

  get unfinished(): Work[] {
    return [...this.#committed.flat(), ...this.#open];
  }
}
