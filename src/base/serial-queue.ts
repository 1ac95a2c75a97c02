/** Runs one task at a time, in the order given. A task that fails does not block the next. */
export class SerialQueue {
  #last: Promise<unknown> = Promise.resolve();

  /** Settles when every task that has been queued so far has finished. */
  get last(): Promise<unknown> {
    return this.#last;
  }

  run<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work);
    this.#last = result.catch(() => {});
    return result;
  }
}
