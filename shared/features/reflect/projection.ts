import { FIELD_MANAGER, lastWriteOf, ownsData } from "../../kube/managed-fields";
import { type KubeObject, type ObjectSummary, qualifiedName, type StringMap } from "../../kube/objects";
import { withOnlyKeys } from "../../protocol/details";
import { type Origin, originOf } from "../../protocol/origin";
import { listOf, truncate } from "../../util/text";
import { LEDGER_SECRET_TYPE } from "../common/annotations";
import {
  ALLOWED,
  ALLOWED_NAMESPACES,
  ALLOWED_SELECTOR,
  type AnnotationProblem,
  AUTO_ENABLED,
  AUTO_NAMESPACES,
  AUTO_SELECTOR,
  isTrue,
  type MirrorClaim,
  REFLECT_KEYS,
  REFLECTED_VERSION,
  REFLECTOR_PREFIX,
  REFLECTS,
  type ReflectionRules,
  readMirrorClaim,
  readSourceRules,
  SOURCE_KEYS,
} from "./annotations";
import {
  type ContentDigests,
  contentOfMirror,
  contentOfSource,
  digestOf,
  digestsOf,
  keysMissingFor,
  typeKeysOf,
} from "./content";
import { ownStampOf } from "./last-action";

/** It holds none of the source's data, which is read when a mirror has to be written. */
export interface MirrorSource {
  meta: ObjectSummary;
  createdAt: string;
  rules: ReflectionRules;
  /** A value that changes whenever an annotation that defines the rules changes. */
  rulesKey: string;
  /** The rules in words. */
  ruleDescription: string;
  /** The type that its mirrors get. Undefined for a ConfigMap. */
  type: string | undefined;
  /** Those of its mirrored keys that some type of Secret needs. */
  typeKeys: readonly string[];
  /**
   * What keeps its mirrors as they are: the problems of its rules, and those that depend on its data. Only a
   * namespace that it allows may learn of the latter.
   */
  problems: readonly AnnotationProblem[];
  digests: ContentDigests;
  /** A digest of the type and the content that its mirrors should have. */
  revision: string;
  /** The write that gave it this revision and these rules. The cache carries it over other writes. */
  lastChange: {
    version: string;
    writer: string | undefined /** Set if the agent saw it happen. */;
    seenAt?: number;
  };
}

export interface Mirror extends MirrorClaim {
  meta: ObjectSummary;
  type: string | undefined;
  immutable: boolean;
  digests: ContentDigests;
  /** The owners and labels that the agent did not put there, in words. */
  foreignMarks: string[];
  /** The last field manager other than the agent. */
  otherWriter: string | undefined;
  /** Its `reflected-at` annotation, if the agent wrote it. */
  ownStamp: string | undefined;
  /** The version of its source that it says was last copied. */
  copiedVersion: string | undefined;
}

/**
 * What is cached of a Secret or a ConfigMap that has an annotation of this feature. Other objects are not
 * cached.
 */
export interface ReflectedObject {
  meta: ObjectSummary;
  /** Absent for an automatic mirror, because no manifest describes one. */
  origin?: Origin;
  /** An object in the middle of a chain is both a source and a mirror. */
  source?: MirrorSource;
  mirror?: Mirror;
  /** Set if it has a source's annotations, but cannot be a source. */
  notSourceBecause?: "reserved-type" | "not-allowed" | "allowed-missing";
  claimProblem?: AnnotationProblem;
}

const MAX_FOREIGN_MARKS = 20;

export function project(object: KubeObject, meta: ObjectSummary): ReflectedObject | undefined {
  const { annotations } = object.metadata;
  if (!annotations) return undefined;
  const hasSourceKeys = SOURCE_KEYS.some((key) => key in annotations);
  if (!hasSourceKeys && !annotations[REFLECTS]) return undefined;

  const type = typeof object.type === "string" ? object.type : undefined;
  if (type === LEDGER_SECRET_TYPE || type?.startsWith("helm.sh"))
    return { meta, notSourceBecause: "reserved-type" };

  const annotated: ReflectedObject = { meta };
  const claim = readMirrorClaim(annotations);
  if (claim && "key" in claim) annotated.claimProblem = claim;
  else if (claim && qualifiedName(claim.source) === qualifiedName(meta)) {
    annotated.claimProblem = { key: REFLECTS, message: "it names the object itself" };
  } else if (claim) annotated.mirror = mirrorOf(object, meta, claim, type);

  if (!annotated.mirror?.automatic) annotated.origin = originOf(object.metadata);

  const rules = readSourceRules(annotations);
  if (rules)
    annotated.source = sourceOf(object, meta, annotated.mirror ? { ...rules, auto: undefined } : rules, type);
  else if (hasSourceKeys) {
    const isDeliberate =
      /^\s*false\s*$/i.test(annotations[ALLOWED] ?? "") || !isTrue(annotations[AUTO_ENABLED]);
    annotated.notSourceBecause = isDeliberate ? "not-allowed" : "allowed-missing";
  }
  return annotated;
}

function sourceOf(
  object: KubeObject,
  meta: ObjectSummary,
  rules: ReflectionRules,
  ownType: string | undefined,
): MirrorSource {
  const content = contentOfSource(object, rules);
  const digests = digestsOf(content);
  const typeKeys = typeKeysOf(content);
  // A TLS Secret cannot be without its private key, so a copy of `ca.crt` alone has to be Opaque.
  const type = keysMissingFor(ownType, typeKeys).length > 0 ? "Opaque" : ownType;
  // A misspelt key would otherwise empty every mirror.
  const choosesNothing =
    rules.keys !== undefined && Object.keys({ ...content.data, ...content.binaryData }).length === 0;
  const problems = choosesNothing
    ? [...rules.problems, { key: REFLECT_KEYS, message: "the source has none of these keys" }]
    : rules.problems;
  return {
    meta,
    createdAt: object.metadata.creationTimestamp ?? "",
    rules,
    rulesKey: JSON.stringify([
      choosesNothing,
      ...[...SOURCE_KEYS, REFLECTS].map((key) => object.metadata.annotations?.[key]),
    ]),
    ruleDescription: describeRules(object.metadata.annotations ?? {}, rules),
    type,
    typeKeys,
    problems,
    digests,
    revision: digestOf(JSON.stringify([type, ...digests])),
    lastChange: {
      version: meta.resourceVersion,
      writer: ownsData(object.metadata.managedFields ?? [], meta.writer) ? meta.writer : undefined,
    },
  };
}

function describeRules(annotations: StringMap, { auto, keys: chosen }: ReflectionRules): string {
  const keys = [ALLOWED_NAMESPACES, ALLOWED_SELECTOR, ...(auto ? [AUTO_NAMESPACES, AUTO_SELECTOR] : [])];
  const limits = keys
    .filter((key) => annotations[key]?.trim())
    .map(
      (key) =>
        `${key.slice(REFLECTOR_PREFIX.length)} ${JSON.stringify(truncate(annotations[key] ?? "", 200))}`,
    );
  const where =
    limits.length > 0 ? `each namespace that fits ${listOf(limits, keys.length)}` : "every namespace";
  const rule = auto ? `it is mirrored into ${where}` : `a mirror may be declared in ${where}`;
  return chosen ? withOnlyKeys(rule, chosen) : rule;
}

function mirrorOf(
  object: KubeObject,
  meta: ObjectSummary,
  claim: MirrorClaim,
  type: string | undefined,
): Mirror {
  const { labels = {}, ownerReferences = [], managedFields = [] } = object.metadata;
  const content = contentOfMirror(object);
  const foreignLabels = Object.keys(labels).filter((key) => !Object.hasOwn(content.labels, key));
  return {
    meta,
    source: claim.source,
    // An automatic mirror has its source's name. With another name, someone has copied the annotations, so
    // the agent must not delete it.
    automatic: claim.automatic && claim.source.name === meta.name,
    type,
    immutable: object.immutable === true,
    digests: digestsOf(content),
    foreignMarks: [
      ...ownerReferences.map(({ kind, name }) => `the owner ${kind} ${name}`),
      ...foreignLabels.map((key) => `the label ${key}`),
    ].slice(0, MAX_FOREIGN_MARKS),
    otherWriter: lastWriteOf(managedFields.filter(({ manager }) => manager !== FIELD_MANAGER))?.manager,
    ownStamp: ownStampOf(object.metadata),
    copiedVersion: object.metadata.annotations?.[REFLECTED_VERSION]?.slice(0, 20),
  };
}
