export function hashOf(content: string | Uint8Array): string {
  // The module is loaded on use, since a client rarely needs it.
  return process.getBuiltinModule("node:crypto").hash("sha256", content, "hex").slice(0, 32);
}
