import { posix } from "node:path";
import type { Diagnostic } from "../../shared/manifests/lint/lint";
import { isKustomizeFile } from "../../shared/manifests/parse/annotation-blocks";
import type { Manifest } from "../../shared/manifests/parse/manifest";
import { AS_WRITTEN, type Placement } from "../../shared/manifests/render/layout";
import type { Environment, RenderedManifest } from "../../shared/manifests/trace/rendered-manifest";
import { entryOf } from "../../shared/util/maps";
import type { ConnectionState } from "../connection/connection-state";
import type { DocumentRendering } from "../render/renderings";
import {
  type ManifestState,
  manifestStateOf,
  type ParsedDocument,
  type StateContext,
} from "./manifest-state";

/** The cluster that an environment is compared with. */
export type EnvironmentLookup = (
  environment: Environment,
) => Pick<StateContext, "connection" | "liveStateOf">;

/**
 * The states of a file that builds read: one for each object in which it has a share, in each environment. A
 * manifest that no build gives keeps a state of its own, which is not compared.
 */
export function renderedStatesOf(
  { manifests, diagnostics }: ParsedDocument,
  { manifests: all, isInput, releases, failures }: DocumentRendering,
  context: StateContext,
  lookUp: EnvironmentLookup,
): ManifestState[] {
  const labelOf = environmentLabels(
    [...all.map(({ traced }) => traced), ...failures].map(({ environment }) => environment),
    lookUp,
  );
  const stateOf = (
    rendered: RenderedManifest,
    written: Manifest = rendered,
    problems: readonly Diagnostic[] = [],
  ): ManifestState => {
    const { environment } = rendered.traced;
    const own = { ...context, ...lookUp(environment), placement: placementOf(rendered), isCompared: true };
    return { ...manifestStateOf(written, problems, own, rendered), environment: labelOf(environment) };
  };
  const writtenAs = new Map<Manifest | undefined, RenderedManifest[]>();
  for (const rendered of all)
    entryOf(
      writtenAs,
      manifests.findLast((manifest) => isWrittenAs(rendered, manifest)),
      () => [],
    ).push(rendered);
  const declared = context.placement.releases();
  const placement = { ...context.placement, releases: () => (declared.length > 0 ? declared : releases) };
  const isTemplateRendered = all.some(({ traced }) => traced.contribution.role === "manifest");

  const states = manifests.flatMap((manifest): ManifestState[] => {
    const own = diagnostics.filter((diagnostic) => diagnostic.manifest === manifest);
    const applied = writtenAs.get(manifest)?.map((rendered) => stateOf(rendered, manifest, own));
    if (applied) {
      // A fix edits the one file, so the first environment offers those of all.
      const fixes = [
        ...new Map(applied.flatMap((state) => state.fixes).map((fix) => [fix.id, fix])).values(),
      ];
      return applied.map((state, index) => ({ ...state, fixes: index === 0 ? fixes : [] }));
    }
    // A kustomization and a chart's values are no objects, so their own lenses do not rest on a comparison.
    const isSettings = manifest.value.kind === undefined || isKustomizeFile(manifest.value);
    const isCompared = !isInput || (isSettings && failures.length === 0);
    const state = manifestStateOf(manifest, own, { ...context, placement, isCompared });
    return [isTemplateRendered && !isSettings ? { ...state, isHidden: true } : state];
  });
  return [...states, ...(writtenAs.get(undefined) ?? []).map((rendered) => stateOf(rendered))].sort(
    (a, b) => a.manifest.span.start.line - b.manifest.span.start.line,
  );
}

/** Whether a manifest in the file is the object's own, or a patch in the form of one. */
function isWrittenAs(
  { traced: { contribution, isReleased }, value }: RenderedManifest,
  manifest: Manifest,
): boolean {
  return (
    !isReleased &&
    contribution.role !== "settings" &&
    manifest.value.kind === value.kind &&
    manifest.span.start.line <= contribution.line
  );
}

function placementOf({ writtenRef }: RenderedManifest): Placement {
  const refs = writtenRef ? [writtenRef] : [];
  return {
    ...AS_WRITTEN,
    of: () => refs.flatMap((ref) => AS_WRITTEN.of(ref)),
    within: (_, name) => refs.flatMap((ref) => AS_WRITTEN.within(ref, name)),
  };
}

/** The shortest words that tell a file's environments apart. The only release or applier goes by its context. */
export function environmentLabels(
  environments: readonly Environment[],
  lookUp: (environment: Environment) => { connection: ConnectionState },
): (environment: Environment) => string {
  const distinct = [...new Map(environments.map((one) => [JSON.stringify(one), one])).values()];
  const contextOf = (one: Environment): string => lookUp(one).connection?.context ?? one.name;
  const tail = (path = ""): string => path.split("/").slice(-2).join("/");
  const ways: ((one: Environment) => string)[] = [
    (one) => (one.isOverlay || distinct.length > 1 ? one.name : contextOf(one)),
    contextOf,
    ({ paths }) => tail(paths[0]),
    ({ paths }) => tail(posix.dirname(paths.at(-1) ?? "")),
  ];
  return ways.find((way) => new Set(distinct.map(way)).size === distinct.length) ?? (({ name }) => name);
}
