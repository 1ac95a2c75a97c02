// Keeps the API keys in config.json out of a backup. A restore copies them back from the home's current config.json.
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

/** Maps each string value of a JSON text through `change`. It edits in place, so comments and layout stay. */
function mapValues(text: string, change: (node: Node) => string): string {
  return stringsIn(treeOf(text)).reduceRight((edited, node) => {
    const value = change(node);
    if (value === node.value) return edited;
    return edited.slice(0, node.offset) + JSON.stringify(value) + edited.slice(node.offset + node.length);
  }, text);
}

/**
 * Masks a secret in a value. The value is judged like an environment variable whose name is the value's JSON key, or
 * the flag before it in a list of arguments.
 */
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

/** Masks the keys in a settings file. Keys that are in `env` are found even under a harmless name or in a comment. */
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

/** Replaces each masked value in `text` with the same setting of `current`, if only the masked key differs. */
export function withKeysOf(current: string, text: string, env: Environment): string {
  const [tree, hide] = [treeOf(current), hiderOf(env)];
  return mapValues(text, (node) => {
    const other = tree && MASK.test(node.value) ? findNodeAtLocation(tree, getNodePath(node)) : undefined;
    return other?.type === "string" && hide(hiddenValue(other)) === node.value ? other.value : node.value;
  });
}
