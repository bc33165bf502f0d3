import type { ObjectRef, StringMap } from "../../kube/objects";
import type { Lint, LintRule } from "./lint";

/** What the editor and the CLI know about one feature. Each feature has one, listed in `../index.ts`. */
export interface FeatureDefinition {
  /** As in the agent's `--features` flag and in a finding. */
  name: string;
  /** The label of its section in the Undrift view. */
  title: string;
  /** Every annotation that it reads or writes. Hovers, completion and the spelling check use these. */
  annotations: readonly AnnotationHelp[];
  /**
   * A manifest asks for the feature with an annotation that begins with one of these. Each is a domain and a
   * slash, and may go on with the start of a name. Subdomains count too.
   */
  keyPrefixes?: readonly string[];
  /** A manifest of one of these kinds, in any version of its API group, asks for the feature too. */
  kinds?: readonly Pick<ObjectRef, "apiVersion" | "kind">[];
  /** Whether the objects that it acts on are workloads. */
  actsOnWorkloads: boolean;
  /** Checks a whole manifest. */
  lint: LintRule;
  /**
   * Checks annotations whose object is not known, such as those in Helm values. The last step of each
   * lint's path must be the annotation's key.
   */
  lintAnnotations?(annotations: Record<string, unknown>): Lint[];
  /** The keys that are reported when they are written where their object cannot receive them. */
  keysReadOn?: {
    secretOrConfigMap?: readonly string[];
    workload?: readonly string[];
    /** Those of `workload` that are never read on its pod template. */
    workloadMetadataOnly?: readonly string[];
  };
  /** Whether a quick fix must add `key` to a pod template that has the feature's other annotations. */
  belongsOnPodTemplate?(key: string, workloadAnnotations: StringMap): boolean;
}

export interface AnnotationHelp {
  key: string;
  /** Where the annotation goes, in words that complete "Read on". */
  on: string;
  meaning: string;
  /** A value to start from. A key that only programs write has none, and is never suggested. */
  example?: string;
}

export type AnnotationHelpRow = [key: string, meaning: string, example?: string];

/** The help for several annotations that go in the same place. */
export function readOn(on: string, rows: readonly AnnotationHelpRow[]): AnnotationHelp[] {
  return rows.map(([key, meaning, example]) => ({ key, on, meaning, example }));
}

export const PATTERN_LIST_HELP = "Regular expressions for whole names, with commas between.";
export const EXAMPLE_WINDOW = "Sat,Sun 22:00-04:00 Europe/Berlin";
