import type { StringMap } from "../../kube/objects";
import { splitList, truncate } from "../../util/text";
import {
  type LabelledNamespace,
  matchNamespace,
  type NamespaceMatch,
  type NamespaceRule,
  parseNameList,
  parseNamespaceSelector,
} from "./namespace-rule";

export const REFLECTOR_PREFIX = "reflector.v1.k8s.emberstack.com/";

export const ALLOWED = `${REFLECTOR_PREFIX}reflection-allowed`;
export const ALLOWED_NAMESPACES = `${REFLECTOR_PREFIX}reflection-allowed-namespaces`;
export const ALLOWED_SELECTOR = `${REFLECTOR_PREFIX}reflection-allowed-namespaces-selector`;
export const AUTO_ENABLED = `${REFLECTOR_PREFIX}reflection-auto-enabled`;
export const AUTO_NAMESPACES = `${REFLECTOR_PREFIX}reflection-auto-namespaces`;
export const AUTO_SELECTOR = `${REFLECTOR_PREFIX}reflection-auto-namespaces-selector`;

export const REFLECTS = `${REFLECTOR_PREFIX}reflects`;
export const AUTO_REFLECTS = `${REFLECTOR_PREFIX}auto-reflects`;
export const REFLECTED_VERSION = `${REFLECTOR_PREFIX}reflected-version`;
export const REFLECTED_AT = `${REFLECTOR_PREFIX}reflected-at`;

/** Undrift's own annotations on a source. Each is a list of keys, in which `*` stands for any text. */
export const REFLECT_KEYS = "undrift.dev/reflect-keys";
export const REFLECT_LABELS = "undrift.dev/reflect-labels";
export const REFLECT_ANNOTATIONS = "undrift.dev/reflect-annotations";

/**
 * Written on a mirror. It lists the labels and annotations that were copied, which the agent may remove
 * again.
 */
export const REFLECTED_METADATA = "undrift.dev/reflected-metadata";

export const SOURCE_KEYS = [
  ALLOWED,
  ALLOWED_NAMESPACES,
  ALLOWED_SELECTOR,
  AUTO_ENABLED,
  AUTO_NAMESPACES,
  AUTO_SELECTOR,
  REFLECT_KEYS,
  REFLECT_LABELS,
  REFLECT_ANNOTATIONS,
] as const;

export const MIRROR_KEYS = [
  REFLECTS,
  AUTO_REFLECTS,
  REFLECTED_VERSION,
  REFLECTED_AT,
  REFLECTED_METADATA,
] as const;

/** `message` completes "KEY cannot be read:". */
export interface AnnotationProblem {
  key: string;
  message: string;
}

/** What a source that allows reflection asks for. */
export interface ReflectionRules {
  allowed: NamespaceRule;
  /** Undefined unless automatic mirrors are on. */
  auto: NamespaceRule | undefined;
  /** Undefined for every key. */
  keys: readonly string[] | undefined;
  labels: readonly string[];
  annotations: readonly string[];
  /** If there are any, ignore the other fields and leave the source's mirrors as they are. */
  problems: readonly AnnotationProblem[];
}

export interface MirrorClaim {
  source: { namespace: string; name: string };
  automatic: boolean;
}

const MAX_CHOSEN_KEYS = 200;
/** Each of these is tried on every key of the source, which can have 100,000. */
const MAX_KEYS_WITH_STAR = 50;

/** Accepts `true` in any letter case, as Reflector does. `1` and `yes` are false. */
export function isTrue(value: string | undefined): boolean {
  return value?.trim().toLowerCase() === "true";
}

/** Undefined unless the object allows reflection. */
export function readSourceRules(annotations: StringMap): ReflectionRules | undefined {
  if (!isTrue(annotations[ALLOWED])) return undefined;
  const problems: AnnotationProblem[] = [];

  function read<Value extends object>(
    key: string,
    parse: (text: string) => Value | { problem: string },
  ): Partial<Value> {
    const text = annotations[key]?.trim();
    const parsed = text ? parse(text) : undefined;
    if (!parsed || !("problem" in parsed)) return parsed ?? {};
    problems.push({ key, message: parsed.problem });
    return {};
  }
  const rule = (names: string, selector: string): NamespaceRule => ({
    ...read<NamespaceRule>(names, parseNameList),
    ...read<NamespaceRule>(selector, parseNamespaceSelector),
  });
  const chosen = (key: string): string[] | undefined => read<{ keys: string[] }>(key, parseKeyList).keys;

  // A template can leave this annotation empty. Copying every key then could leak a private key.
  if (annotations[REFLECT_KEYS]?.trim() === "")
    problems.push({ key: REFLECT_KEYS, message: "it names no key" });
  return {
    allowed: rule(ALLOWED_NAMESPACES, ALLOWED_SELECTOR),
    auto: isTrue(annotations[AUTO_ENABLED]) ? rule(AUTO_NAMESPACES, AUTO_SELECTOR) : undefined,
    keys: chosen(REFLECT_KEYS),
    labels: chosen(REFLECT_LABELS) ?? [],
    annotations: chosen(REFLECT_ANNOTATIONS) ?? [],
    problems,
  };
}

function parseKeyList(text: string): { keys: string[] } | { problem: string } {
  const keys = splitList(text);
  if (keys.length === 0) return { problem: "it names no key" };
  if (keys.length > MAX_CHOSEN_KEYS) return { problem: `it names more than ${MAX_CHOSEN_KEYS} keys` };
  if (keys.filter((key) => key.includes("*")).length > MAX_KEYS_WITH_STAR)
    return { problem: `it names more than ${MAX_KEYS_WITH_STAR} keys with a *` };
  const bad = keys.find((key) => key.length > 317 || !/^[\w./-]*\*?[\w./-]*$/.test(key));
  return bad
    ? {
        problem: `${JSON.stringify(truncate(bad, 100))} is not a key with at most one *; separate keys with commas`,
      }
    : { keys };
}

/** Whether a list of key patterns, such as that of `undrift.dev/reflect-keys`, selects the key. No list selects all. */
export function isChosen(choices: readonly string[] | undefined, key: string): boolean {
  if (!choices) return true;
  const chooses = choosers.get(choices) ?? chooserOf(choices);
  choosers.set(choices, chooses);
  return chooses(key);
}

const choosers = new WeakMap<readonly string[], (key: string) => boolean>();

function chooserOf(choices: readonly string[]): (key: string) => boolean {
  const plain = new Set(choices);
  const starred = choices
    .filter((choice) => choice.includes("*"))
    .slice(0, MAX_KEYS_WITH_STAR)
    .map((choice) => ({
      start: choice.slice(0, choice.indexOf("*")),
      end: choice.slice(choice.indexOf("*") + 1),
    }));
  return (key) =>
    plain.has(key) ||
    starred.some(
      ({ start, end }) =>
        key.length >= start.length + end.length && key.startsWith(start) && key.endsWith(end),
    );
}

/** Undefined if the object does not ask to be a mirror. */
export function readMirrorClaim(annotations: StringMap): MirrorClaim | AnnotationProblem | undefined {
  const text = annotations[REFLECTS]?.trim();
  if (!text) return undefined;
  const [namespace, name, ...rest] = text.split("/").map((part) => part.trim());
  if (!namespace || !name || rest.length > 0 || !/^[a-z0-9.-]{1,316}$/.test(namespace + name)) {
    return { key: REFLECTS, message: `${JSON.stringify(truncate(text, 100))} is not NAMESPACE/NAME` };
  }
  return { source: { namespace, name }, automatic: isTrue(annotations[AUTO_REFLECTS]) };
}

export function allowsMirrorIn(rules: ReflectionRules, namespace: LabelledNamespace): NamespaceMatch {
  return matchNamespace(rules.allowed, namespace);
}

export function wantsMirrorIn(rules: ReflectionRules, namespace: LabelledNamespace): NamespaceMatch {
  if (!rules.auto) return "no";
  const matches = [allowsMirrorIn(rules, namespace), matchNamespace(rules.auto, namespace)];
  return (["no", "unknown"] as const).find((match) => matches.includes(match)) ?? "yes";
}

/**
 * The four annotations that Reflector writes, in its formats, so that a rollback to Reflector rewrites
 * nothing.
 */
export function mirrorStamp(
  { source, automatic }: MirrorClaim,
  sourceVersion: string,
  now: Date,
  write: "create" | "update",
): StringMap {
  const time = now.toISOString().slice(0, -1);
  return {
    [AUTO_REFLECTS]: automatic ? "True" : "False",
    [REFLECTS]: `${source.namespace}/${source.name}`,
    [REFLECTED_VERSION]: sourceVersion,
    [REFLECTED_AT]: `${write === "create" ? `${time}0000` : time.replace(/\.?0*$/, "")}+00:00`,
  };
}

/** Reads the time that `mirrorStamp` writes. Only a create pads the fraction to seven digits. */
export function readReflectedAt(text: string): { write: "create" | "update"; at: string } | undefined {
  const [, time, padding] = /^([\d-]{10}T[\d:]{8}(?:\.\d{1,3})?)(0000)?\+00:00$/.exec(text) ?? [];
  const ms = time ? Date.parse(`${time}Z`) : Number.NaN;
  if (Number.isNaN(ms)) return undefined;
  return { write: padding ? "create" : "update", at: new Date(ms).toISOString() };
}
