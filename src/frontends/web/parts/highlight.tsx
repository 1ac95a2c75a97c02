// This file is loaded only when there is code to highlight, because the grammars are large.
import { common, createLowlight } from "lowlight";
import type { ReactNode } from "react";

const lowlight = createLowlight(common);

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

export function highlight(language: string, code: string): ReactNode {
  return lowlight.registered(language) ? draw(lowlight.highlight(language, code).children) : code;
}

function draw(nodes: Node[]): ReactNode[] {
  return [...nodes.entries()].map(([index, node]) => {
    if (node.type !== "element") return "value" in node ? node.value : null;
    return (
      <span key={index} className={String(node.properties.className).replaceAll(",", " ")}>
        {draw(node.children)}
      </span>
    );
  });
}
