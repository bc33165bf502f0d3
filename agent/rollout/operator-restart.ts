import type { OperatorRestart } from "../../shared/features/rollout/profile";
import { type ObjectRef, refOf } from "../../shared/kube/objects";
import type { Write } from "../engine/write/writer";

/** The patch that asks an operator for a restart. It is the same for one step, so sending it again starts no second one. */
export function restartWrite(
  { annotation, under, value }: OperatorRestart,
  target: ObjectRef & { uid: string },
  startedAt: number,
): Omit<Write, "cause"> {
  const annotations = { [annotation]: value ?? new Date(startedAt).toISOString() };
  const body = under.split(".").reduceRight<object>((inner, key) => ({ [key]: inner }), annotations);
  return { verb: "patch", target: refOf(target), body, expect: { uid: target.uid } };
}
