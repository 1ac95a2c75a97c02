import { useSyncExternalStore } from "react";

/** Holds a value outside React. A component subscribes to it with `useStore`. */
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

export function useStore<T>(store: ValueStore<T>): T {
  return useSyncExternalStore(store.subscribe, store.get);
}

export function load<T>(name: string): T | undefined {
  try {
    return JSON.parse(localStorage.getItem(`tiller ${name}`) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

/** Writes to local storage, or deletes if `value` is undefined. Returns false if storage is full or forbidden. */
export function save(name: string, value: unknown): boolean {
  try {
    if (value === undefined) localStorage.removeItem(`tiller ${name}`);
    else localStorage.setItem(`tiller ${name}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** Makes a store that survives a reload and has the same value in every tab. */
export function persistentStore<T>(name: string, initial: T): ValueStore<T> {
  const store = new ValueStore(load<T>(name) ?? initial);
  let isFromOtherTab = false;
  store.subscribe(() => isFromOtherTab || save(name, store.get()));
  addEventListener("storage", ({ key }) => {
    if (key !== `tiller ${name}`) return;
    isFromOtherTab = true;
    store.set(load<T>(name) ?? initial);
    isFromOtherTab = false;
  });
  return store;
}
