// A rewind in Claude Code or pi starts a new branch, and leaves the abandoned one in the file.

export interface TreeNode {
  id?: string;
  /** `null` marks a root. A node with no `parent` field follows the node before it. */
  parent?: string | null;
}

/** Returns the nodes on the path from the root to the last node for which `canEnd` is true. */
export function liveBranch<Node extends TreeNode>(rows: Node[], canEnd: (node: Node) => boolean): Set<Node> {
  const positions = new Map<string, number>();
  const nodes: Node[] = [];
  for (const row of rows) {
    // A record that is written again keeps its first position.
    if (row.id !== undefined && !positions.has(row.id)) positions.set(row.id, nodes.push(row) - 1);
  }
  const branch = new Set<Node>();
  let position = nodes.findLastIndex(canEnd);
  for (let node = nodes[position]; node && !branch.has(node); node = nodes[position]) {
    branch.add(node);
    if (node.parent === null) break;
    // If the parent's line is damaged, the previous node stands in for it, so that the earlier history is kept.
    position = positions.get(node.parent ?? "") ?? position - 1;
  }
  return branch;
}
