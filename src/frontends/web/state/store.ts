import { useSyncExternalStore } from "react";

/** A value that lives outside React, and that components can follow. */
export class ValueStore<T> {
  #value: T;
  readonly #listeners = new Set<() => void>();

  constructor(value: T) {
    this.#value = value;
  }

  readonly get = (): T => this.#value;

  set(value: T): void {
    this.#value = value;
    for (const listener of this.#listeners) listener();
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };
}

export function useStore<T>(cell: ValueStore<T>): T {
  return useSyncExternalStore(cell.subscribe, cell.get);
}

export function load<T>(name: string): T | undefined {
  try {
    return JSON.parse(localStorage.getItem(`tiller ${name}`) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

/** Says whether it was kept: storage may be full, or forbidden. */
export function save(name: string, value: unknown): boolean {
  try {
    if (value === undefined) localStorage.removeItem(`tiller ${name}`);
    else localStorage.setItem(`tiller ${name}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** One that survives a reload, and is the same in every tab. */
export function persistentStore<T>(name: string, initial: T): ValueStore<T> {
  const cell = new ValueStore(load<T>(name) ?? initial);
  let isEcho = false;
  cell.subscribe(() => isEcho || save(name, cell.get()));
  addEventListener("storage", ({ key }) => {
    if (key !== `tiller ${name}`) return;
    isEcho = true;
    cell.set(load<T>(name) ?? initial);
    isEcho = false;
  });
  return cell;
}
