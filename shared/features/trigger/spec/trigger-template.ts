import type { Lint } from "../../common/lint";
import { filledBy, type Parameter, readParameters } from "../fields/parameters";
import { parseSpec, type SpecField } from "../fields/spec-field";
import type { TriggerType } from "../interfaces/trigger-type";
import { TRIGGER_TYPES } from "../trigger-types";

/** What a trigger's template does. `spec` was read by `type`, and only `type` can interpret it. */
export interface TriggerAction {
  type: TriggerType;
  spec: unknown;
}

/** The keys that Argo Events has for types. Those that Undrift lacks get an error, where a typo gets a warning. */
const ARGO_TRIGGER_TYPES =
  `argoWorkflow awsLambda azureEventHubs azureServiceBus custom email http k8s kafka log nats openWhisk pulsar
  slack`.split(/\s+/);

/** The supported types that have a block in the template. A valid template has exactly one. */
export function typesIn(template: SpecField): TriggerType[] {
  return TRIGGER_TYPES.filter(({ name }) => template.at(name).given);
}

/** Reads a template whose parameters have all been applied. */
export function readAction(template: SpecField, dependencies: readonly string[]): TriggerAction | undefined {
  const supported = TRIGGER_TYPES.map(({ name }) => name);
  const known = [...new Set([...supported, ...ARGO_TRIGGER_TYPES])];
  template.members("name", "conditions", "conditionsReset", ...known);
  const [name, second] = known.filter((key) => template.at(key).given);
  if (!name) return template.fail("MissingField", `needs one of ${supported.join(", ")}`);
  if (second)
    template
      .at(second)
      .fail("InvalidField", `is a second action beside ${name}; give it a trigger of its own`);

  const block = template.at(name);
  const [type] = typesIn(template);
  if (!type)
    return block.fail("Unsupported", `is not supported: Undrift runs ${supported.join(", ")} triggers`);
  const spec = type.read(block, dependencies);
  return spec === undefined ? undefined : { type, spec };
}

/** Reads a template that parameters have yet to edit. It reports nothing on the fields that they will write. */
export function readUnresolvedAction(
  template: SpecField,
  parameters: readonly Parameter[],
  dependencies: readonly string[],
): TriggerAction | undefined {
  const filledInBlocks = typesIn(template)
    .filter((type) => type.blockParameters)
    .map(({ name }) => {
      const list = template.at(name).at("parameters").value;
      const isFilled = filledBy(parseSpec(list, (field) => readParameters(field, dependencies)).spec ?? []);
      return (path: Lint["path"]) => path[0] === name && isFilled(path.slice(1));
    });
  return template.ignoringLints(
    (path) => [filledBy(parameters), ...filledInBlocks].some((isFilled) => isFilled(path)),
    (field) => readAction(field, dependencies),
  );
}
