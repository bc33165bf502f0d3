import { posix } from "node:path";
import { type ObjectRef, refKey } from "../../kube/objects";
import { MultiMap } from "../../util/multimap";
import { isLiteral } from "../parse/manifest";
import type { Applier, Change, FileFacts, Overlay } from "./facts";
import { HELM_RELEASE } from "./makers";
import { namePattern, substitute, type Variables } from "./variables";

/** Where one file's objects end up. */
export interface Placement {
  /**
   * Several if overlays apply the file in several ways. With no namespace if none is known, and with `*` in
   * the name for a variable that is not known.
   */
  of(written: ObjectRef): ObjectRef[];
  /** The same for a name in one of the object's fields, which gets its namespace but no prefix or suffix. */
  within(written: ObjectRef, name: string): ObjectRef[];
  /** For Kustomize's own file, the same for each workload that it reaches. */
  workloads(): ObjectRef[][];
  /** The Flux Kustomizations and Argo CD Applications that reach the file. */
  appliers(): ObjectRef[];
  /** Whether something on the way may change any field, so that the file is not all that is applied. */
  isRewritten(): boolean;
  /** For a chart's template or values: what installs the chart. With nothing known, a guess from its folder. */
  releases(): { refs: ObjectRef[]; guessed: boolean } | undefined;
}

export const AS_WRITTEN: Placement = {
  of: (written) => known([written]),
  within: (written, name) => known([{ ...written, name }]),
  workloads: () => [],
  appliers: () => [],
  isRewritten: () => false,
  releases: () => undefined,
};

/** Overlays can multiply, or form a loop. */
const MAX_STEPS = 2000;

/** One way from a file to the cluster. The outermost overlay comes last. */
interface Route {
  overlays: Overlay[];
  applier?: Applier;
  variables?: Variables;
}

type Written<Fact> = Fact & { file: string };

/** How a workspace's files are applied. Paths are absolute, with forward slashes. */
export class Layout {
  readonly #files = new Map<string, FileFacts>();
  readonly #overlays = new Map<string, Overlay>();
  /** From a file or a folder to the folders whose overlay lists it. */
  readonly #users = new MultiMap<string>();
  /** These hold the files that have such a fact, by its path or its name. */
  readonly #appliers = new MultiMap<string>();
  readonly #releases = new MultiMap<string>();
  readonly #configMaps = new MultiMap<string>();

  constructor(files: Iterable<[string, FileFacts]> = []) {
    for (const [file, facts] of files) this.set(file, facts);
  }

  files(): string[] {
    return [...this.#files.keys()];
  }

  /** Undefined forgets the file. */
  set(file: string, facts: FileFacts | undefined): void {
    this.#index(file, "delete");
    if (facts) this.#files.set(file, facts);
    else this.#files.delete(file);
    this.#index(file, "add");
  }

  /** It remembers its answers, so ask for a new one after a change. */
  placementOf(file: string): Placement {
    const folder = posix.dirname(file);
    const routes = once(() => this.#routesFrom(this.#entryOf(file)));
    return {
      of: (written) => applied(routes(), written),
      within: (written, name) => applied(routes(), written, name),
      workloads: once(() => {
        if (!isOverlayPath(file)) return [];
        const onward = this.#routesFrom(folder);
        return this.#built(folder, [], { steps: 0 }).map((ref) => applied(onward, ref));
      }),
      appliers: () => routes()?.flatMap(({ applier }) => applier?.ref ?? []) ?? [],
      isRewritten: () =>
        // A file that no overlay lists, beside one that rewrites, is likely its patch.
        Boolean(foldersAbove(file).flatMap((above) => this.#overlays.get(above) ?? [])[0]?.rewrites) ||
        (routes()?.some(({ overlays, applier }) => [...overlays, applier].some((step) => step?.rewrites)) ??
          true),
      releases: once(() => this.#releasesOf(file)),
    };
  }

  #index(file: string, how: "add" | "delete"): void {
    const { overlay, appliers = [], releases = [], configMaps = [] } = this.#files.get(file) ?? {};
    for (const { path } of appliers) this.#appliers[how](path, file);
    for (const { path } of releases) this.#releases[how](path, file);
    for (const { name } of configMaps) this.#configMaps[how](name, file);
    if (!overlay || !isOverlayPath(file)) return;
    const folder = posix.dirname(file);
    const resources = overlay.resources.map((resource) => posix.join(folder, resource, "."));
    if (how === "add") this.#overlays.set(folder, { ...overlay, resources });
    else this.#overlays.delete(folder);
    for (const resource of resources) this.#users[how](resource, folder);
  }

  /** Flux applies every file under a folder that has no overlay, and so may Argo CD. */
  #entryOf(file: string): string {
    if (this.#users.get(file).size > 0) return file;
    for (const folder of foldersAbove(file)) {
      if (this.#overlays.has(folder)) break;
      if (this.#appliersOf(folder).length > 0) return folder;
    }
    return file;
  }

  #appliersOf(folder: string): Written<Applier>[] {
    return this.#at(folder, this.#appliers, ({ appliers }) => appliers);
  }

  /** The repository's root is not known, so a path fits any folder that ends in it. */
  #at<Fact extends { path: string }>(
    folder: string,
    index: MultiMap<string>,
    pick: (facts: FileFacts) => Fact[],
  ): Written<Fact>[] {
    const endings = Array.from(folder.matchAll(/\//g), (slash) => folder.slice(slash.index));
    return endings.flatMap((path) =>
      [...index.get(path)].flatMap((file) => {
        const facts = this.#files.get(file);
        return (facts ? pick(facts) : [])
          .filter((fact) => fact.path === path)
          .map((fact) => ({ ...fact, file }));
      }),
    );
  }

  /** Undefined if there are too many. */
  #routesFrom(start: string): Route[] | undefined {
    const routes: Route[] = [];
    const open = [{ path: start, overlays: [] as Overlay[] }];
    for (const { path, overlays } of open) {
      if (open.length > MAX_STEPS) return undefined;
      const [appliers, users] = [this.#appliersOf(path), [...this.#users.get(path)]];
      routes.push(
        ...appliers.map((applier) => ({ overlays, applier, variables: this.#variablesOf(applier) })),
      );
      if (appliers.length + users.length === 0) routes.push({ overlays });
      for (const user of users) {
        const overlay = this.#overlays.get(user);
        if (overlay) open.push({ path: user, overlays: [...overlays, overlay] });
      }
    }
    return routes;
  }

  /** A later source overrides an earlier one, and the Kustomization's own values override all. */
  #variablesOf({ postBuild, file }: Written<Applier>): Variables | undefined {
    if (!postBuild) return undefined;
    const sources = postBuild.from.map((name) =>
      name === undefined ? undefined : this.#configMap(name, file),
    );
    return {
      values: new Map([...sources, postBuild.values].flatMap((values) => [...(values ?? [])])),
      isComplete: !sources.includes(undefined),
    };
  }

  /** Each cluster may have its own. The one nearest to its user is meant, and of two as near, neither is known. */
  #configMap(name: string, user: string): ReadonlyMap<string, string> | undefined {
    const files = [...this.#configMaps.get(name)];
    const shared =
      foldersAbove(user).find((folder) => files.some((file) => file.startsWith(`${folder}/`))) ?? "";
    const [only, second] = files.filter((file) => file.startsWith(`${shared}/`));
    return only && !second
      ? this.#files.get(only)?.configMaps.find((one) => one.name === name)?.values
      : undefined;
  }

  #releasesOf(file: string): ReturnType<Placement["releases"]> {
    const [, chart, part] = /^(.+)\/(templates\/.+|values\.ya?ml)$/.exec(file) ?? [];
    if (!chart) return undefined;
    const refs = [
      ...this.#at(chart, this.#releases, ({ releases }) => releases).flatMap(
        ({ release, target, file: home }) =>
          this.placementOf(home)
            .within(release, release.name)
            .map((placed) => (isLiteral(target) ? { ...placed, namespace: target } : placed)),
      ),
      ...known(this.#appliersOf(chart).map(({ ref }) => ref)).filter(({ kind }) => kind === "Application"),
    ];
    if (refs.length > 0) return { refs, guessed: false };
    if (!part?.startsWith("templates/")) return undefined;
    return { refs: [{ ...HELM_RELEASE, name: posix.basename(chart) }], guessed: true };
  }

  #built(path: string, above: readonly string[], spent: { steps: number }): ObjectRef[] {
    const overlay = this.#overlays.get(path);
    if (!overlay) return this.#files.get(path)?.workloads ?? [];
    if (above.includes(path) || ++spent.steps > MAX_STEPS) return [];
    return overlay.resources
      .flatMap((resource) => this.#built(resource, [...above, path], spent))
      .map((ref) => changed(ref, overlay));
  }
}

function applied(routes: readonly Route[] | undefined, written: ObjectRef, fixedName?: string): ObjectRef[] {
  if (!routes) return known([{ ...written, name: fixedName ?? written.name, namespace: undefined }]);
  return known(
    routes.map(({ overlays, applier, variables }) => {
      const ref = [...overlays, applier ?? {}].reduce(changed, written);
      const filled = (text = ""): string => (variables ? substitute(text, variables) : text);
      return { ...ref, name: filled(fixedName ?? ref.name), namespace: filled(ref.namespace) };
    }),
  );
}

function changed(
  ref: ObjectRef,
  { namespace, defaultNamespace, prefix = "", suffix = "" }: Change,
): ObjectRef {
  return {
    ...ref,
    namespace: namespace ?? ref.namespace ?? defaultNamespace,
    name: prefix + ref.name + suffix,
  };
}

/** An unknown namespace may be any. */
function known(refs: readonly ObjectRef[]): ObjectRef[] {
  const parts = refs.flatMap(({ namespace, ...ref }) => {
    const name = namePattern(ref.name);
    return name ? { ...ref, name, ...(isLiteral(namespace) && { namespace }) } : [];
  });
  return parts.length < 2 ? parts : [...new Map(parts.map((ref) => [refKey(ref), ref])).values()];
}

/** The nearest first. */
function foldersAbove(file: string): string[] {
  const folder = posix.dirname(file);
  return folder === posix.dirname(folder) ? [] : [folder, ...foldersAbove(folder)];
}

function isOverlayPath(path: string): boolean {
  return /\/kustomization\.ya?ml$/.test(path);
}

function once<Value>(make: () => Value): () => Value {
  let made: { value: Value } | undefined;
  return () => {
    made ??= { value: make() };
    return made.value;
  };
}
