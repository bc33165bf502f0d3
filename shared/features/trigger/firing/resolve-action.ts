import { EvaluationError } from "../../../util/interpreter/errors";
import { type Json, member } from "../../../util/interpreter/json";
import type { ParameterResolver } from "../events/parameter-resolver";
import { parseSpec, type SpecField } from "../fields/spec-field";
import type { Trigger } from "../spec/sensor";
import { readAction, readUnresolvedAction, type TriggerAction } from "../spec/trigger-template";

/**
 * Applies the trigger's parameters to its template, and reads the result. Throws an `EventFault` if it is not
 * valid.
 */
export function resolveAction(trigger: Trigger, resolver: ParameterResolver): TriggerAction {
  const { dependencies, parameters } = trigger;
  const reread = (template: Json, read: (field: SpecField) => TriggerAction | undefined): TriggerAction => {
    const { spec: action, lints } = parseSpec(template, read);
    if (action) return action;
    const lint = lints.find(({ severity }) => severity === "error");
    throw new EvaluationError(
      `with its parameters applied, ${resolver.redactMessage(lint?.message.replace(/\.$/, "") ?? "")}`,
      lint?.message,
    );
  };
  const template = resolver.apply(parameters, trigger.template);
  const action =
    (parameters.length === 0 && trigger.action) ||
    reread(template, (field) => readUnresolvedAction(field, [], dependencies));

  const { type, spec } = action;
  const blockParameters = type.blockParameters?.(spec) ?? [];
  if (blockParameters.length === 0) return action;
  const block = resolver.apply(blockParameters, member(template, type.name) ?? {});
  return reread({ [type.name]: block }, (field) => readAction(field, dependencies));
}
