import { UNDRIFT_PREFIX } from "./common/annotations";
import { FEATURES } from "./index";

/** The domains of the annotations that Undrift reads, each with its slash. */
export const ANNOTATION_DOMAINS: readonly string[] = [
  ...new Set([UNDRIFT_PREFIX, ...FEATURES.flatMap(({ keyPrefixes = [] }) => keyPrefixes.map(domainPart))]),
];

/** Which of our domains a key is in. Undefined for any other key. */
export function knownDomainOf(key: string): string | undefined {
  return ANNOTATION_DOMAINS.find((domain) => hasPrefix(key, domain));
}

/** The name of the feature that a manifest asks for with this key. */
export function featureOf(key: string): string | undefined {
  return FEATURES.find(({ keyPrefixes }) => keyPrefixes?.some((prefix) => hasPrefix(key, prefix)))?.name;
}

export function mentionsAnnotation(text: string): boolean {
  return ANNOTATION_DOMAINS.some((domain) => text.includes(domain));
}

/** Subdomains count, so `configmap.reloader.stakater.com/reload` has the prefix `reloader.stakater.com/`. */
function hasPrefix(key: string, prefix: string): boolean {
  const start = key.indexOf("/") - prefix.indexOf("/");
  return start >= 0 && key.startsWith(prefix, start) && (start === 0 || key[start - 1] === ".");
}

function domainPart(prefix: string): string {
  return prefix.slice(0, prefix.indexOf("/") + 1);
}
