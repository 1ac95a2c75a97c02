import { argumentsItem } from "../thread/view/previews.ts";

/** Returns a function that names each call's preview in one reply. The names are unique even if the ids are not. */
export function argumentItems(): (tool: string, id: string) => string {
  const taken = new Set([""]);
  return (tool, id) => {
    let call = id.toWellFormed();
    while (taken.has(call)) call += `#${taken.size}`;
    taken.add(call);
    return argumentsItem(tool, call);
  };
}
