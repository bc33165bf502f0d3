import type { StringMap } from "../../kube/objects";
import { isRecord } from "../../util/values";
import type { Lint } from "../common/lint";
import { lintGlob } from "../common/lint-glob";
import {
  ALLOWED,
  ALLOWED_NAMESPACES,
  AUTO_ENABLED,
  AUTO_NAMESPACES,
  AUTO_SELECTOR,
  isTrue,
  REFLECTS,
  readMirrorClaim,
  readSourceRules,
} from "./annotations";

type KeyLint = Omit<Lint, "path"> & { key: string };

/** Where each kind keeps the annotations that end up on a Secret or a ConfigMap. */
const ANNOTATION_PATHS = new Map<unknown, readonly string[]>([
  ["Secret", ["metadata", "annotations"]],
  ["ConfigMap", ["metadata", "annotations"]],
  ["Certificate", ["spec", "secretTemplate", "annotations"]],
  ["ExternalSecret", ["spec", "target", "template", "metadata", "annotations"]],
  ["SealedSecret", ["spec", "template", "metadata", "annotations"]],
]);

export function lintReflector(manifest: Record<string, unknown>): Lint[] {
  const path = ANNOTATION_PATHS.get(manifest.kind);
  const written = path?.reduce<unknown>((node, key) => (isRecord(node) ? node[key] : undefined), manifest);
  if (!path || !isRecord(written)) return [];

  const unquoted = [ALLOWED, AUTO_ENABLED]
    .filter((key) => typeof written[key] === "boolean" || typeof written[key] === "number")
    .map((key): KeyLint => {
      const message = `The value of an annotation must be text, so write "${written[key]}" in quotes.`;
      return {
        key,
        severity: "error",
        code: "UnquotedValue",
        message,
        fix: { key, value: String(written[key]) },
      };
    });
  const annotations = Object.fromEntries(
    Object.entries(written).map(([key, value]) => [key, String(value ?? "")]),
  );
  // A value that a template or a decryption will fill in cannot be checked.
  const isKnown = (key: string): boolean => !/\$\{|\{\{|^ENC\[/.test(annotations[key] ?? "");

  return [...unquoted, ...lintValues(annotations), ...(isKnown(ALLOWED) ? lintCombinations(annotations) : [])]
    .filter(({ key }) => isKnown(key))
    .map(({ key, ...lint }) => ({ ...lint, path: [...path, key] }));
}

function lintValues(annotations: StringMap): KeyLint[] {
  const claim = readMirrorClaim(annotations);
  const problems = [
    ...(readSourceRules(annotations)?.problems ?? []),
    ...(claim && "key" in claim ? [claim] : []),
  ];
  const unreadable = problems.map(
    ({ key, message }): KeyLint => ({
      key,
      severity: "error",
      code: "InvalidAnnotation",
      message: `This cannot be read: ${message}.`,
    }),
  );

  const notTrue = [ALLOWED, AUTO_ENABLED]
    .filter((key) => /^(1|t|y|yes|on|enabled?)$/i.test(annotations[key]?.trim() ?? ""))
    .map(
      (key): KeyLint => ({
        key,
        severity: "warning",
        code: "NotTrue",
        message: 'Only "true" turns this on.',
        fix: { key, value: "true" },
      }),
    );

  const globs = [ALLOWED_NAMESPACES, AUTO_NAMESPACES].flatMap((key) => {
    const glob = lintGlob(key, annotations[key] ?? "");
    return glob ? { ...glob, key } : [];
  });
  return [...unreadable, ...notTrue, ...globs];
}

function lintCombinations(annotations: StringMap): KeyLint[] {
  const noEffect = (key: string, severity: Lint["severity"], message: string, needed?: string): KeyLint[] => [
    { key, severity, code: "NoEffect", message, fix: needed ? { key: needed, value: "true" } : undefined },
  ];
  const autoRule = [AUTO_NAMESPACES, AUTO_SELECTOR].find((key) => annotations[key]?.trim());
  if (!isTrue(annotations[AUTO_ENABLED])) {
    if (!autoRule || AUTO_ENABLED in annotations) return [];
    return noEffect(autoRule, "warning", "This has no effect without reflection-auto-enabled.", AUTO_ENABLED);
  }
  if (!(ALLOWED in annotations)) {
    return noEffect(AUTO_ENABLED, "warning", "This has no effect without reflection-allowed.", ALLOWED);
  }
  if (annotations[REFLECTS]?.trim()) {
    return noEffect(AUTO_ENABLED, "hint", "A mirror never makes automatic mirrors of its own.");
  }
  return [];
}
