import type { DatabaseSync, SQLInputValue, SQLOutputValue, StatementSync } from "node:sqlite";
import { isDamage, storageFailure } from "./database.ts";

export type Row = Record<string, SQLOutputValue>;

/** This subquery takes a thread's id as its parameter, and gives the thread's row number. */
export const THREAD = "(SELECT num FROM threads WHERE id = ?)";

/** Wraps a connection, so that each query is compiled once and SQLite's errors become failures. */
export class Sql {
  /** Throws if the database must not be written any more. Every transaction calls it first. */
  checkWritable = () => {};
  readonly #path: string;
  readonly #database: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();

  constructor(path: string, database: DatabaseSync) {
    this.#path = path;
    this.#database = database;
  }

  get isInTransaction(): boolean {
    return this.#database.isTransaction;
  }

  select<T>(query: string, values: SQLInputValue[], read: (row: Row) => T): T[] {
    return this.guard(() =>
      this.prepare(query)
        .all(...values)
        .map(read),
    );
  }

  /**
   * Selects rows by their ids, one at a time, and leaves out those that are damaged. Queries across threads use it, so
   * that one thread's damage does not fail them. The id is the query's only parameter.
   */
  selectIntact<T>(ids: Iterable<number>, query: string, read: (row: Row) => T): T[] {
    const found: T[] = [];
    for (const id of ids) {
      try {
        const row = this.prepare(query).get(id);
        if (row) found.push(read(row));
      } catch (error) {
        if (!isDamage(error)) throw storageFailure(error, this.#path);
      }
    }
    return found;
  }

  /** Returns the values of a query that has one column. */
  numbers(query: string, ...values: SQLInputValue[]): number[] {
    return this.select(query, values, (row) => Number(Object.values(row)[0]));
  }

  /** Returns the value of a query that has one row and one column, or 0 if it has no row. */
  number(query: string, ...values: SQLInputValue[]): number {
    return this.numbers(query, ...values)[0] ?? 0;
  }

  /** Returns the number of rows that the statement changed. */
  run(query: string, ...values: SQLInputValue[]): number {
    return Number(this.prepare(query).run(...values).changes);
  }

  exec(script: string): void {
    this.guard(() => this.#database.exec(script));
  }

  prepare(query: string): StatementSync {
    const known = this.#statements.get(query);
    if (known) return known;
    const statement = this.#database.prepare(query);
    this.#statements.set(query, statement);
    return statement;
  }

  transaction(work: () => void): void {
    this.checkWritable();
    this.guard(() => {
      this.run("BEGIN IMMEDIATE");
      try {
        work();
        this.run("COMMIT");
      } finally {
        // SQLite rolls back by itself after some errors, a full disk among them.
        if (this.#database.isTransaction) this.run("ROLLBACK");
      }
    });
  }

  /** Commits without waiting for the disk. A power cut can undo the transaction, but never a part of it. */
  unsyncedTransaction(work: () => void): void {
    this.exec("PRAGMA synchronous = NORMAL");
    try {
      this.transaction(work);
    } finally {
      this.exec("PRAGMA synchronous = FULL");
    }
  }

  guard<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw storageFailure(error, this.#path);
    }
  }

  close(): void {
    this.#database.close();
  }
}

/** The store wrote this JSON itself, so it is not validated again. */
export function parse<T>(json: SQLOutputValue | undefined): T {
  return JSON.parse(String(json));
}
