// Code that runs in this process cannot be killed. So a simulated process gets a `System` that stops working instead.
import type { System } from "../../system/system.ts";

const never = () => new Promise<never>(() => {});

/**
 * Once `death` aborts, timers no longer fire, and side effects neither happen nor return. `survives` is called around
 * each side effect, and may kill the process there. `refuses` says whether the disk is full.
 */
export function killableSystem(
  system: System,
  death: AbortSignal,
  survives: (point: string) => boolean = () => !death.aborted,
  refuses: (what: string) => boolean = () => false,
): System {
  const { clock, files, http, processes } = system;
  return {
    ...system,
    clock: {
      now: () => clock.now(),
      elapsed: () => clock.elapsed(),
      after: (delayMs, action) => clock.after(delayMs, () => death.aborted || action()),
    },
    files: {
      stat: (path) => files.stat(path),
      realPath: (path) => files.realPath(path),
      read: (path, offset, length) => files.read(path, offset, length),
      list: (folder) => files.list(folder),
      hardLinks: (path, folder) => files.hardLinks(path, folder),
      link: (existing, path, tag) => files.link(existing, path, tag),
      remove: (path) => (survives(`before the removal of ${path}`) ? files.remove(path) : never()),
      write: async (path, content, tag) => {
        if (!survives(`before the write of ${path}`)) return never();
        if (refuses(`the write of ${path}`)) throw Object.assign(new Error("no space left"), { code: "ENOSPC" });
        await files.write(path, content, tag);
        if (!survives(`after the write of ${path}`)) return never();
      },
    },
    http: (request) =>
      survives("before a model request")
        ? http({ ...request, signal: AbortSignal.any([request.signal, death]) })
        : never(),
    processes: {
      start: (spec) => (survives("before a process starts") ? processes.start(spec) : { exited: never(), end: never }),
      endAll: (owner) => (survives("before processes are ended") ? processes.endAll(owner) : never()),
    },
  };
}
