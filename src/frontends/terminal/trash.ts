// `/trash` lists what rm and rewind have set aside, and puts it back.
import { shortId } from "../../thread/state.ts";
import { clockTime, visible } from "../cli/display/output.ts";
import { tilde } from "../cli/folders.ts";
import { describeRestored, restoreElsewhereAdvice, someOf } from "../storage-words.ts";
import type { CommandContext } from "./command-context.ts";

export async function openTrash({ api, pick, say }: CommandContext): Promise<void> {
  const entries = await api.trash();
  if (entries.length === 0) return say("The trash is empty.");
  const choices = entries.map((value) => ({
    value,
    label: someOf(value.files),
    description: [clockTime(value.at), value.reason, shortId(value.thread), tilde(value.restoreTo)].join(" · "),
  }));
  const entry = await pick("Trash", choices);
  if (entry === undefined) return;
  const each = entry.files.map((file) => ({ value: [file], label: file }));
  const all = each.length > 1 ? [{ value: entry.files, label: "All of them" }] : [];
  const files = await pick(`Put back in ${visible(tilde(entry.restoreTo))}`, [...all, ...each]);
  if (files === undefined) return;
  const result = await api.restoreFromTrash({ entry: entry.id, files: files === entry.files ? undefined : files });
  say(visible([...describeRestored(result), ...restoreElsewhereAdvice(entry.id, result)].join("\n")));
}
