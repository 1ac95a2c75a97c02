// Garbage collection of snapshots: a thread lets go of trees, and a sweep then deletes what no thread keeps.
import { existsSync } from "node:fs";
import { readdir, rename, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { reasonOf } from "../../base/failure.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { sizeOfTree } from "../file-tree.ts";
import { isId } from "../git/objects.ts";
import type { Collector, Keeper } from "../workspace.ts";
import { sweep, sweepableBytes, sweepWithoutRoom, unsweptMarker } from "./gc.ts";
import type { Store } from "./store.ts";

export function collectorOf(store: Store): Collector {
  const lists = dirname(unsweptMarker(store));
  return {
    async keepers() {
      const keepers: Keeper[] = [];
      for (const thread of (await unlessMissing(readdir(lists))) ?? []) {
        const info = thread.startsWith(".") ? undefined : await unlessMissing(stat(join(lists, thread)));
        if (info) keepers.push({ thread, trees: (await store.kept(thread)).filter(isId), changedAt: info.mtimeMs });
      }
      return keepers;
    },

    async keepOnly(errand, trees) {
      const list = store.listOf(errand.thread);
      // This takes no room, so it works on a full disk.
      if (trees.length === 0) return await unlessMissing(rename(list, unsweptMarker(store)));
      await store.work(
        errand,
        async (job) => {
          const shorter = job.temporary();
          await writeFile(shorter, `${trees.join("\n")}\n`, { flush: true });
          await writeFile(unsweptMarker(store), "");
          await rename(shorter, list);
        },
        "exclusive",
      );
    },

    async sweep(errand, when) {
      if (!existsSync(when === "always" ? lists : unsweptMarker(store))) return 0;
      const before = await sizeOfTree(store.root);
      const attempt = () => store.work(errand, (job) => sweep(job), "exclusive");
      await attempt().catch(async (error) => {
        if (reasonOf(error).code !== "disk_full") throw error;
        await sweepWithoutRoom(store, errand);
        await attempt();
      });
      return Math.max(0, before - (await sizeOfTree(store.root)));
    },

    sweepable: async (errand, plan) => (existsSync(lists) ? store.work(errand, (job) => sweepableBytes(job, plan)) : 0),

    async freed(errand, trees) {
      const kept = new Set(await store.kept(errand.thread));
      const others = trees.filter((tree) => isId(tree) && !kept.has(tree));
      if (others.length === 0) return [];
      // Another thread may still keep the same tree.
      const input = `${others.join("\n")}\n`;
      const { stdout } = await store.work(errand, (job) => job.git(["cat-file", "--batch-check"], { input }));
      return stdout.toString().match(/^\w+(?= missing$)/gm) ?? [];
    },
  };
}
