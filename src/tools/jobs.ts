/** One thread's background commands. */
export class Jobs {
  /** While it is, the thread stays in memory. */
  get isRunning(): boolean {
    return false;
  }
}
