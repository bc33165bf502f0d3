import { readParameters } from "../fields/parameters";
import type { SpecField } from "../fields/spec-field";
import type { TriggerType } from "../interfaces/trigger-type";
import { k8sTrigger } from "./k8s";
import { hintAtResourceFields, type ObjectAction, RESOURCE_FIELDS, readObjectSource } from "./k8s/spec";

const OTHER_WORKFLOW_OPERATIONS = [
  "submit-from",
  "suspend",
  "resubmit",
  "retry",
  "resume",
  "terminate",
  "stop",
];

/** Submits a Workflow. That is a `k8s` trigger's `create`, limited to one kind. */
export const argoWorkflowTrigger: TriggerType<ObjectAction> = {
  ...k8sTrigger,
  name: "argoWorkflow",
  read: readWorkflow,
};

function readWorkflow(field: SpecField, dependencies: readonly string[]): ObjectAction | undefined {
  const workflow = field.members("source", "operation", "parameters", "args", ...RESOURCE_FIELDS);
  hintAtResourceFields(field);
  const other = OTHER_WORKFLOW_OPERATIONS.find((name) => name === workflow.operation.value);
  if (other)
    workflow.operation.fail("Unsupported", `is ${other}, which is not supported: Undrift can only submit`);
  else workflow.operation.required().choice("submit");
  if (workflow.args.items().length > 0) {
    workflow.args.fail(
      "Unsupported",
      "is not supported: Undrift does not run the argo program; put them in the Workflow",
    );
  }
  const parameters = readParameters(workflow.parameters, dependencies);
  const source = readObjectSource(workflow.source, parameters, true);
  return (
    source && {
      requiredKind: "Workflow",
      operation: "create",
      source,
      parameters,
      patchType: "merge-patch+json",
      live: false,
    }
  );
}
