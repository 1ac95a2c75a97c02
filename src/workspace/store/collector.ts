// A thread first releases trees, and garbage collection later deletes those that no thread keeps.
import { existsSync } from "node:fs";
import { readdir, rename, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { reasonOf } from "../../base/failure.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { sizeOfTree } from "../file-tree.ts";
import { isId } from "../git/objects.ts";
import type { Collector, RetainedSnapshots } from "../workspace.ts";
import { collectableBytes, collectGarbage, collectOnFullDisk, gcPendingMarker } from "./gc.ts";
import type { SnapshotStore } from "./store.ts";

export function collectorOf(store: SnapshotStore): Collector {
  const lists = dirname(gcPendingMarker(store));
  return {
    async listRetained() {
      const keepers: RetainedSnapshots[] = [];
      for (const thread of (await unlessMissing(readdir(lists))) ?? []) {
        const info = thread.startsWith(".") ? undefined : await unlessMissing(stat(join(lists, thread)));
        if (info) keepers.push({ thread, trees: (await store.kept(thread)).filter(isId), changedAt: info.mtimeMs });
      }
      return keepers;
    },

    async keepOnly(gitContext, trees) {
      const list = store.listOf(gitContext.thread);
      // A rename needs no disk space, so this works on a full disk.
      if (trees.length === 0) return await unlessMissing(rename(list, gcPendingMarker(store)));
      await store.work(
        gitContext,
        async (job) => {
          const shorter = job.temporary();
          await writeFile(shorter, `${trees.join("\n")}\n`, { flush: true });
          await writeFile(gcPendingMarker(store), "");
          await rename(shorter, list);
        },
        "exclusive",
      );
    },

    async collectGarbage(gitContext, when) {
      if (!existsSync(when === "always" ? lists : gcPendingMarker(store))) return 0;
      const before = await sizeOfTree(store.root);
      const attempt = () => store.work(gitContext, (job) => collectGarbage(job), "exclusive");
      await attempt().catch(async (error) => {
        if (reasonOf(error).code !== "disk_full") throw error;
        await collectOnFullDisk(store, gitContext);
        await attempt();
      });
      return Math.max(0, before - (await sizeOfTree(store.root)));
    },

    collectableBytes: async (gitContext, plan) =>
      existsSync(lists) ? store.work(gitContext, (job) => collectableBytes(job, plan)) : 0,

    async freed(gitContext, trees) {
      const kept = new Set(await store.kept(gitContext.thread));
      const others = trees.filter((tree) => isId(tree) && !kept.has(tree));
      if (others.length === 0) return [];
      // Another thread may still keep the same tree.
      const input = `${others.join("\n")}\n`;
      const { stdout } = await store.work(gitContext, (job) => job.git(["cat-file", "--batch-check"], { input }));
      return stdout.toString().match(/^\w+(?= missing$)/gm) ?? [];
    },
  };
}
