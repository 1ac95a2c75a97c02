// Going back in Claude Code or pi starts a branch, and leaves the abandoned one in the file.

export interface TreeNode {
  id?: string;
  /** `null` is a root. With none, it follows the node before it. */
  parent?: string | null;
}

/** The nodes from the root to the last one that `canEnd`. */
export function liveBranch<Node extends TreeNode>(rows: Node[], canEnd: (node: Node) => boolean): Set<Node> {
  const places = new Map<string, number>();
  const nodes: Node[] = [];
  for (const row of rows) {
    // A record that is written again keeps its first place.
    if (row.id !== undefined && !places.has(row.id)) places.set(row.id, nodes.push(row) - 1);
  }
  const branch = new Set<Node>();
  let place = nodes.findLastIndex(canEnd);
  for (let node = nodes[place]; node && !branch.has(node); node = nodes[place]) {
    branch.add(node);
    if (node.parent === null) break;
    // A parent on a torn line must not cut off all that came before it.
    place = places.get(node.parent ?? "") ?? place - 1;
  }
  return branch;
}
