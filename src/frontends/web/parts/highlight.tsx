// Loaded only once there is code to colour, since the grammars weigh more than the rest of the app.
import { common, createLowlight } from "lowlight";
import type { ReactNode } from "react";

const lowlight = createLowlight(common);

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

export function highlight(language: string, code: string): ReactNode {
  return lowlight.registered(language) ? draw(lowlight.highlight(language, code).children) : code;
}

function draw(nodes: Node[]): ReactNode[] {
  return [...nodes.entries()].map(([place, node]) => {
    if (node.type !== "element") return "value" in node ? node.value : null;
    return (
      <span key={place} className={String(node.properties.className).replaceAll(",", " ")}>
        {draw(node.children)}
      </span>
    );
  });
}
