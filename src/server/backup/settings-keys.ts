// Keeps keys that are written in config.json out of a backup, and fills them in again from the home that is restored.
import { findNodeAtLocation, getNodePath, type Node, parseTree } from "jsonc-parser";
import type { Environment } from "../../base/environment.ts";
import { DEFAULT_SETTINGS } from "../../config/schema.ts";
import { Secrets } from "../../config/secrets/secrets.ts";

const MASK = /\[hidden \w+\]/;
const SECRET_HEADER = /auth|key|token|secret|cookie/i;
const VARIABLE = /\$\{.+\}|\{env:.+\}|^(\w+ )?\$\w+$/;

function stringsIn(node: Node | undefined): Node[] {
  if (node?.type === "string") return [node];
  return (node?.type === "property" ? node.children?.slice(1) : node?.children)?.flatMap(stringsIn) ?? [];
}

const treeOf = (text: string) => parseTree(text, [], { allowTrailingComma: true });

/** Replaces single values, so that comments and layout stay. */
function mapValues(text: string, change: (node: Node) => string): string {
  return stringsIn(treeOf(text)).reduceRight((edited, node) => {
    const value = change(node);
    if (value === node.value) return edited;
    return edited.slice(0, node.offset) + JSON.stringify(value) + edited.slice(node.offset + node.length);
  }, text);
}

/** A value is judged as an environment variable would be, under the name of its key or of the flag before it. */
function hiddenValue(node: Node): string {
  const value = String(node.value);
  const [parent, key] = getNodePath(node).slice(-2);
  if (VARIABLE.test(value)) return value;
  if (parent === "headers" && SECRET_HEADER.test(String(key))) return "[hidden HEADER]";
  const [, name = key, given = value] = /^-*([\w-]+)=(.*)$/.exec(typeof key === "number" ? value : "") ?? [];
  const label = typeof name === "number" ? node.parent?.children?.[name - 1]?.value : name;
  const secrets = new Secrets();
  secrets.learn({ [String(label).replace(/^-+/, "").replace(/\W/g, "_").toUpperCase()]: given }, DEFAULT_SETTINGS);
  return secrets.hide(value);
}

/** `env` helps to find keys that are under a harmless name, or in a comment. */
export function withoutKeys(text: string, env: Environment): string {
  return hiderOf(env)(mapValues(text, hiddenValue));
}

function hiderOf(env: Environment): (text: string) => string {
  const secrets = new Secrets();
  secrets.learn(env, DEFAULT_SETTINGS);
  return (text) => secrets.hide(text);
}

/** Returns the names of the settings whose keys have been hidden. */
export function hiddenSettings(text: string): string[] {
  return stringsIn(treeOf(text)).flatMap((node) => (MASK.test(node.value) ? getNodePath(node).join(".") : []));
}

/** A key is taken from the same setting in `current`, if the rest of the value is the same there. */
export function withKeysOf(current: string, text: string, env: Environment): string {
  const [tree, hide] = [treeOf(current), hiderOf(env)];
  return mapValues(text, (node) => {
    const other = tree && MASK.test(node.value) ? findNodeAtLocation(tree, getNodePath(node)) : undefined;
    return other?.type === "string" && hide(hiddenValue(other)) === node.value ? other.value : node.value;
  });
}
