// Takes snapshots of the in-memory disk. Whatever needs git, such as a merge or a worktree, is not supported.

import { Failure } from "../../base/failure.ts";
import { hashOf } from "../../system/hash.ts";
import type { ChangedFile, Span } from "../../thread/folder-events.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import type { MemoryFiles } from "./files.ts";

type Tree = Map<string, string>;

/** Snapshots belong to the disk and not to the host, so that they survive a crash of the host. */
const treesOn = new WeakMap<MemoryFiles, Map<string, Tree>>();

export function memoryWorkspace(disk: MemoryFiles): Workspace {
  const trees = treesOn.get(disk) ?? new Map<string, Tree>();
  treesOn.set(disk, trees);
  const read = (folder: string): Tree =>
    new Map(disk.under(folder).map((path) => [path.slice(folder.length + 1), disk.text(path)]));
  const unsupported = () => {
    throw new Failure("usage", "The simulator's disk has no git.");
  };
  const differences = ({ from, to }: Span): ChangedFile[] => {
    const [before = new Map(), after = new Map()] = [trees.get(from), trees.get(to)];
    return [...new Set([...before.keys(), ...after.keys()])]
      .filter((path) => before.get(path) !== after.get(path))
      .map((path) => ({ path, change: !before.has(path) ? "added" : after.has(path) ? "changed" : "deleted" }));
  };
  return {
    async snapshot(_, folder) {
      const files = read(folder);
      const tree = hashOf(JSON.stringify([...files]));
      trees.set(tree, files);
      return { tree, skipped: [] };
    },
    changes: async (_, spans) => [...new Map(spans.flatMap(differences).map((file) => [file.path, file])).values()],
    lost: async () => [],
    // Only the agent writes to this disk, so every change is attributed to it.
    authorship: {
      markRepository: async () => ({ reflog: 0 }),
      inspect: async () => undefined,
      keepCopy: async () => undefined,
      attribute: async (_, __, span) => ({
        ...{ spans: span.from === span.to ? [] : [span], commits: [] },
        ...{ included: [], excluded: [], fromGit: [], onlyCopies: [], unrecorded: [] },
      }),
      ...{ keepDeleted: unsupported, planUncommit: unsupported, objectionToMove: unsupported, moveHead: unsupported },
    },
    redact: unsupported,
    async share() {},
    async release() {},
    async keepOnly() {},
    freed: async () => [],
    collectGarbage: async () => 0,
    ...{ listRetained: unsupported, collectableBytes: unsupported },
    ...{ patch: unsupported, merge: unsupported, apply: unsupported, pack: unsupported, unpack: unsupported },
    ...{ addWorktree: unsupported, repairWorktree: unsupported, removeWorktree: unsupported },
    ...{ compareWorktree: unsupported, planApply: unsupported, unappliedFiles: unsupported },
  };
}
