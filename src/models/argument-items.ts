import { argumentsItem } from "../thread/view/previews.ts";

/** Names the preview of each call in one reply. The names differ even when a server sends no id, or one id twice. */
export function argumentItems(): (tool: string, id: string) => string {
  const taken = new Set([""]);
  return (tool, id) => {
    let call = id.toWellFormed();
    while (taken.has(call)) call += `#${taken.size}`;
    taken.add(call);
    return argumentsItem(tool, call);
  };
}
