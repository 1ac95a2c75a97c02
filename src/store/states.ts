// The table of threads, which holds each one's state. A state of an earlier shape is folded again from the log, once.
import type { SQLInputValue } from "node:sqlite";
import type { ThreadEvent } from "../thread/events.ts";
import { fold } from "../thread/fold.ts";
import { EMPTY_THREAD, STATE_SHAPE, type ThreadState } from "../thread/state.ts";
import { isDamage } from "./database.ts";
import { parse, type Sql } from "./sql.ts";

/** These events move a thread to the top of the list. The steps within a turn do not. */
const MOVES_TO_TOP = /^(thread|message|turn|rewind|worktree|files)\./;

/** Selects visible threads. `where` is a condition, which an order and a limit may follow. */
export interface Selection {
  where: string;
  values: SQLInputValue[];
}

export class ThreadStates {
  readonly #sql: Sql;
  readonly #logOf: (thread: string) => Iterable<ThreadEvent>;
  /** These threads have a state of an earlier shape, and a log too damaged to fold. */
  readonly #unfoldable = new Set<string>();

  constructor(sql: Sql, logOf: (thread: string) => Iterable<ThreadEvent>) {
    this.#sql = sql;
    this.#logOf = logOf;
  }

  /** Saves the state that `events` lead to. An `arriving` thread stays hidden until it is saved as `arrived`. */
  save(state: ThreadState, events: readonly ThreadEvent[], stage?: "arriving" | "arrived"): void {
    const { id, cwd, updatedAt, turn } = state;
    const values = [id, cwd, updatedAt, turn ? 1 : 0, STATE_SHAPE, JSON.stringify(state)];
    // Most commits change no indexed column. This update skips the indexes, which halves the pages to sync.
    const update = "UPDATE threads SET shape = ?5, state = ?6 WHERE id = ?1 AND cwd = ?2 AND busy = ?4";
    const isStep = stage === undefined && !events.some(({ type }) => MOVES_TO_TOP.test(type));
    if (isStep && this.#sql.run(update, ...values) > 0) return;
    const upsert = `INSERT INTO threads VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7)
      ON CONFLICT DO UPDATE SET cwd = ?2, updated_at = ?3, busy = ?4, shape = ?5, state = ?6, stage = ?7`;
    this.#sql.run(upsert, ...values, stage === "arriving" ? stage : null);
  }

  /** Returns the states. An outdated one is folded here and now, so go through `refold` first wherever you can wait. */
  select({ where, values }: Selection): ThreadState[] {
    const query = `SELECT id, shape, state FROM threads WHERE stage IS NULL AND ${where}`;
    return this.#sql.select(query, values, ({ id, shape, state }) => {
      if (shape === STATE_SHAPE) return parse<ThreadState>(state);
      const steps = this.#refoldThread(String(id));
      let step = steps.next();
      while (!step.done) step = steps.next();
      // The earlier state is near enough to list and delete a thread whose log is damaged.
      return step.value ?? { ...EMPTY_THREAD, ...parse<Partial<ThreadState>>(state), id: String(id) };
    });
  }

  /** Folds and saves the outdated states in a selection, one event at each step. */
  *refold({ where, values }: Selection): Generator<void> {
    const selected = `SELECT id, shape FROM threads WHERE stage IS NULL AND ${where}`;
    const query = `SELECT id FROM (${selected}) WHERE shape != ${STATE_SHAPE}`;
    for (const id of this.#sql.select(query, values, (row) => String(row.id)))
      if (this.#sql.number(`SELECT shape != ${STATE_SHAPE} FROM threads WHERE id = ?`, id))
        yield* this.#refoldThread(id);
  }

  /** Returns undefined if the log is damaged. */
  *#refoldThread(id: string): Generator<void, ThreadState | undefined> {
    if (this.#unfoldable.has(id)) return undefined;
    let state = EMPTY_THREAD;
    try {
      for (const event of this.#logOf(id)) {
        state = fold(state, event);
        yield;
      }
    } catch (error) {
      if (!isDamage(error)) throw error;
      this.#unfoldable.add(id);
      return undefined;
    }
    // A commit may have saved a later state meanwhile.
    const update = `UPDATE threads SET shape = ${STATE_SHAPE}, state = ? WHERE id = ? AND shape != ${STATE_SHAPE}`;
    try {
      this.#sql.unsyncedTransaction(() => this.#sql.run(update, JSON.stringify(state), id));
    } catch {
      // On a full disk the thread must still be readable. It is then folded again at each use.
    }
    return state;
  }
}
