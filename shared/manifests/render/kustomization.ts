import { isRecord, type Path, valueAt } from "../../util/values";

/** In the order in which Kustomize looks for them. */
export const KUSTOMIZATION_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** A file, a folder or an address that a kustomization names. */
export interface Reference {
  target: string;
  /** Where the kustomization names it. */
  path: Path;
  /** A `plugin` is the configuration of a generator or a transformer, which may name further files. */
  type: "resource" | "plugin" | "chart" | "file";
}

/** `*` stands for each item of a list. */
const FIELDS: Record<Reference["type"], string[]> = {
  resource: ["resources.*", "bases.*", "components.*"],
  plugin: ["generators.*", "transformers.*", "validators.*"],
  chart: [],
  file: [
    ...["patches.*", "patches.*.path", "patchesStrategicMerge.*", "patchesJson6902.*.path"],
    ...["replacements.*.path", "configurations.*", "crds.*", "openapi.path"],
    ...["helmCharts.*.valuesFile", "helmCharts.*.additionalValuesFiles.*"],
    ...["configMapGenerator", "secretGenerator"].flatMap((list) =>
      ["files.*", "envs.*", "env"].map((field) => `${list}.*.${field}`),
    ),
  ],
};
const PLUGIN_FIELDS = [
  ...["path", "paths.*", "files.*", "envs.*", "env", "replacements.*.path", "targetFilePath"],
  ...["valuesFile", "additionalValuesFiles.*", "repo"],
];

/** All that Kustomize reads to build one kustomization, not counting what that names in turn. */
export function referencesOf(kustomization: unknown): Reference[] {
  const named = (["resource", "plugin", "file"] as const).flatMap((type) =>
    FIELDS[type].flatMap((field) => referencesAt(kustomization, field, type)),
  );
  const chartHome = valueAt(kustomization, ["helmGlobals", "chartHome"]) ?? "charts";
  const charts = referencesAt(kustomization, "helmCharts.*.name", "chart").map(({ target, path }) => {
    const repository = valueAt(kustomization, [...path.slice(0, -1), "repo"]);
    return { target: `${repository ?? chartHome}/${target}`, path, type: "chart" as const };
  });
  return [...named, ...charts];
}

/** The files that the configuration of one of Kustomize's built-in plugins names. */
export function referencesOfPlugin(configuration: unknown): Reference[] {
  return PLUGIN_FIELDS.flatMap((field) => referencesAt(configuration, field, "file"));
}

/** Whether Kustomize would fetch it, by HTTP or with Git. */
export function isRemote(target: string): boolean {
  return /^(?:git::|[a-z][a-z\d+.-]+:\/\/|[\w.-]+@[\w.-]+[:/]|github\.com[:/])/i.test(target);
}

export function isKustomizationPath(file: string): boolean {
  return KUSTOMIZATION_NAMES.some((name) => file.endsWith(`/${name}`));
}

function referencesAt(root: unknown, field: string, type: Reference["type"]): Reference[] {
  let paths: Path[] = [[]];
  for (const step of field.split(".")) {
    paths = paths.flatMap((path): Path[] => {
      const value = valueAt(root, path);
      if (step === "*") return Array.isArray(value) ? value.map((_, index) => [...path, index]) : [];
      // Kustomize reads its fields in any letter case.
      const keys = Object.keys(isRecord(value) ? value : {});
      return keys.filter((key) => key.toLowerCase() === step.toLowerCase()).map((key) => [...path, key]);
    });
  }
  return paths.flatMap((path) => {
    const text = valueAt(root, path);
    if (typeof text !== "string" || text === "") return [];
    // A patch or a plugin's configuration may stand in place of its file's name.
    if (/\n|^[[{]/.test(text)) return type === "plugin" ? { target: text, path, type } : [];
    return { target: field.endsWith("files.*") ? text.replace(/^[^=]*=/, "") : text, path, type };
  });
}
