import { DEFAULT_AGENT_NAMESPACE } from "../../protocol/endpoint";
import { splitList, truncate } from "../../util/text";

export function isNamespaceName(text: string): boolean {
  return /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(text);
}

/** The names in a comma-separated list, each once. Throws at one that cannot be a namespace's. */
export function parseNamespaces(list: string | readonly string[]): string[] {
  const names = [...new Set([list].flat().flatMap(splitList))];
  const wrong = names.find((name) => !isNamespaceName(name));
  if (wrong) throw new Error(`"${truncate(wrong, 100)}" is not the name of a namespace`);
  return names;
}

export function parseAgentNamespaces(list: string | readonly string[] = []): [string, ...string[]] {
  const [first = DEFAULT_AGENT_NAMESPACE, ...others] = parseNamespaces(list);
  return [first, ...others];
}
