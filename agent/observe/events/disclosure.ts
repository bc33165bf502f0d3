import type { Finding } from "../../../shared/protocol/findings";
import type { Problem } from "../../../shared/protocol/problem-event";
import type { Feature } from "../../engine/feature";

export const WHO_CAN_SEE_WHY = "Someone who may port-forward to the agent can see why.";

/** Matches `shop/web`, but not `undrift.dev/paused`. It also matches `apps/v1`, which only hides more. */
const QUALIFIED_NAME = /(?<![\w./-])([a-z\d-]+)\/[a-z\d]/g;

/**
 * What an Event may say about a finding. Its readers may have rights in the object's namespace only, so it
 * must reveal nothing about any other.
 *
 * Fields are copied by name, never by spreading the finding: `rule`, `lastAction` and others name other
 * namespaces.
 */
export function disclose(finding: Finding, features: readonly Feature[]): Problem {
  const { feature, state, reason, summary, message, since, fix } = finding;
  const common = { feature, state, reason, since };
  if (!involvesOtherNamespace(finding)) return { ...common, summary, message, fix };
  if (reason === "Paused")
    return { ...common, summary: "paused", message: `A pause holds a write. ${WHO_CAN_SEE_WHY}` };
  return (
    features.find(({ name }) => name === feature)?.discloseAcrossNamespaces?.(finding) ?? {
      ...common,
      summary: reason,
      message: `It is ${state}, for a reason that involves another namespace. ${WHO_CAN_SEE_WHY}`,
    }
  );
}

/** The text is scanned too, because it is what would be published, and it can quote an API server's error. */
function involvesOtherNamespace({ object, parent, related, summary, message }: Finding): boolean {
  const quoted = Array.from(`${summary} ${message}`.matchAll(QUALIFIED_NAME), ([, namespace]) => namespace);
  return [parent?.namespace, ...related.map(({ namespace }) => namespace), ...quoted].some(
    (namespace) => namespace !== undefined && namespace !== object.namespace,
  );
}
