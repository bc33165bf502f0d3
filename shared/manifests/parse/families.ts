import { UNDRIFT_PREFIX } from "../../features/common/annotations";

/** Whose annotation a key is. */
export type Family = "reflector" | "reloader" | "undrift";

const DOMAINS: readonly (readonly [Family, string])[] = [
  ["reflector", "reflector.v1.k8s.emberstack.com/"],
  ["reloader", "reloader.stakater.com/"],
  ["undrift", UNDRIFT_PREFIX],
];

/** Subdomains count, as in `configmap.reloader.stakater.com/reload`. */
export function familyOf(key: string): Family | undefined {
  const prefix = `.${key.slice(0, key.indexOf("/") + 1)}`;
  return DOMAINS.find(([, domain]) => prefix.endsWith(`.${domain}`))?.[0];
}

export function mentionsAnnotation(text: string): boolean {
  return DOMAINS.some(([, domain]) => text.includes(domain));
}
