// The journal's rows: one for each effect outside a turn that is not settled yet. `host/effects/` runs them.
import type { EffectChange } from "../thread/rules/draft.ts";
import { parse, type Sql } from "./sql.ts";

export interface OpenEffect {
  id: number;
  kind: string;
  stage: "requested" | "prepared";
  /** `data` is the request at first, and the plan once the effect is prepared. */
  data: unknown;
}

export class EffectTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Returns a thread's open effects, oldest first. `null` asks for those that belong to the home. */
  of(thread: string | null): OpenEffect[] {
    return this.#sql.select("SELECT * FROM effects WHERE thread IS ? ORDER BY id", [thread], (row) => ({
      id: Number(row.id),
      kind: String(row.kind),
      stage: row.stage === "requested" ? "requested" : "prepared",
      data: parse(row.json),
    }));
  }

  /** Moves a thread's effect to its next stage. Call it within the transaction of that thread's commit. */
  apply(thread: string, change: EffectChange): void {
    const prepare = "UPDATE effects SET stage = 'prepared', json = ? WHERE id = ?";
    if (change.stage === "requested") this.#insert(thread, change.kind, "requested", change.request);
    else if (change.stage === "settled") this.#sql.run("DELETE FROM effects WHERE id = ?", change.id);
    else this.#sql.run(prepare, JSON.stringify(change.plan), change.id);
  }

  /** Stores the plan of an effect that belongs to the home, durably. Returns the effect's id. */
  prepareForHome(kind: string, plan: unknown): number {
    this.#sql.transaction(() => this.#insert(null, kind, "prepared", plan));
    return this.#sql.number("SELECT last_insert_rowid()");
  }

  /** Deletes a home's effect without waiting for the disk. If a power cut brings it back, it is reconciled again. */
  settleForHome(id: number): void {
    this.#sql.unsyncedTransaction(() => this.#sql.run("DELETE FROM effects WHERE id = ?", id));
  }

  #insert(thread: string | null, kind: string, stage: OpenEffect["stage"], data: unknown): void {
    this.#sql.run("INSERT INTO effects VALUES (NULL, ?, ?, ?, ?)", thread, kind, stage, JSON.stringify(data));
  }
}
