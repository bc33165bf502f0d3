import * as v from "valibot";
import type { KubeObject } from "../../../kube/objects";
import { valueAt } from "../../../util/values";
import type { ReloadTargetKind } from "./settings";

const OPERATORS = { In: "in", NotIn: "notin", Exists: "", DoesNotExist: "!" };
const SelectorFields = v.object({
  manualSelector: v.optional(v.boolean()),
  selector: v.object({
    matchLabels: v.optional(v.record(v.string(), v.string()), {}),
    matchExpressions: v.optional(
      v.array(
        v.object({
          key: v.string(),
          operator: v.picklist(["In", "NotIn", "Exists", "DoesNotExist"]),
          values: v.optional(v.array(v.string()), []),
        }),
      ),
      [],
    ),
  }),
});

/** The label selector of the workload's pods. For a Job it also selects the pods of the Job that it replaced. */
export function podSelectorOf(kind: ReloadTargetKind, { metadata, spec }: KubeObject): string | undefined {
  // A DeploymentConfig's selector is a plain map of labels.
  const fields =
    kind === "DeploymentConfig" ? { selector: { matchLabels: valueAt(spec, ["selector"]) } } : spec;
  const { success, output } = v.safeParse(SelectorFields, fields);
  if (!success) return undefined;
  if (kind === "Job" && !output.manualSelector) return `job-name=${metadata.name}`;
  const { matchLabels, matchExpressions } = output.selector;
  const terms = [
    ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`),
    ...matchExpressions.map(({ key, operator, values }) =>
      values.length > 0 ? `${key} ${OPERATORS[operator]} (${values})` : OPERATORS[operator] + key,
    ),
  ];
  return terms.join() || undefined;
}
