import * as v from "valibot";
import { parse } from "yaml";
import { RELOADER_KEYS } from "../../features/reload/annotations";

export const PAUSED_AT_FLAG = "pause-deployment-time-annotation";

/** Where an agent may have Deployments in a pause period. */
export interface PauseScope {
  /** Empty for the whole cluster. */
  namespaces: readonly string[];
  except?: readonly string[];
  /** The annotation that marks a pause period, which a flag can rename. */
  pausedAtKey: string;
}

/** The values that decide the scope. They are read without the chart, because a record may be another version's. */
const PauseValues = v.object({
  features: v.nullish(v.object({ reload: v.optional(v.boolean(), true) }), {}),
  dryRun: v.nullish(v.boolean(), false),
  namespaces: v.nullish(v.array(v.string()), []),
  args: v.nullish(v.array(v.string()), []),
});
const RENAME_FLAG = `--${PAUSED_AT_FLAG}=`;

/** Undefined if an agent with these values pauses nothing. */
export function pauseScopeOf(valuesYaml: string): PauseScope | undefined {
  const values = parse(valuesYaml, { version: "1.1", logLevel: "error" }) ?? {};
  const { features, dryRun, namespaces, args } = v.parse(PauseValues, values);
  const renamed = args.findLast((arg) => arg.startsWith(RENAME_FLAG))?.slice(RENAME_FLAG.length);
  return features.reload && !dryRun
    ? { namespaces, pausedAtKey: renamed ?? RELOADER_KEYS.pausedAt }
    : undefined;
}

/** The pause periods that no agent would end after this change of values. */
export function abandonedPauses(oldYaml: string, newYaml: string): PauseScope | undefined {
  const [before, after] = [pauseScopeOf(oldYaml), pauseScopeOf(newYaml)];
  if (!before || before.pausedAtKey !== after?.pausedAtKey) return before;
  if (after.namespaces.length === 0) return undefined;
  if (before.namespaces.length === 0) return { ...before, except: after.namespaces };
  const namespaces = before.namespaces.filter((name) => !after.namespaces.includes(name));
  return namespaces.length > 0 ? { ...before, namespaces } : undefined;
}
