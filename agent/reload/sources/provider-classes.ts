import * as v from "valibot";
import { readSourceAnnotations } from "../../../shared/features/reload/annotations";
import { contentOf, type DataEntry, type SourceDigests } from "../../../shared/features/reload/model/content";
import type { ReloadSettings } from "../../../shared/features/reload/model/settings";
import {
  type ConfigSource,
  CSI_API_VERSION,
  isAnnotated,
} from "../../../shared/features/reload/model/source";
import { type KubeObject, qualifiedName } from "../../../shared/kube/objects";
import { matchesSelector } from "../../../shared/kube/selector";
import { Emitter } from "../../../shared/util/emitter";
import type { Engine } from "../../engine/engine";
import type { Cache, Index } from "../../engine/watch/cache";
import { isNewer, type Meta } from "../../engine/watch/meta";
import type { ChangeOrigin } from "../../engine/watch/store";
import type { SourceChange, SourceStore } from "./source-store";

const MountStatus = v.object({
  secretProviderClassName: v.string(),
  objects: v.pipe(
    v.array(v.object({ id: v.optional(v.string(), ""), version: v.optional(v.string(), "") })),
    v.nonEmpty(),
  ),
});

/** What the driver has mounted into one pod. */
interface PodMount extends SourceDigests {
  meta: Meta;
  /** The class's `namespace/name`. */
  of: string;
  selected: boolean;
  /** The driver has changed it under the running pod. */
  rotated: boolean;
}

type ProviderClass = Pick<ConfigSource, "meta" | "match" | "ignore" | "annotated">;

/**
 * The Secrets Store CSI driver reports versions for each pod, and rotates one pod after another.
 * The content of a class is that of its last rotation, or with none, what its oldest pod started on.
 */
export class ProviderClasses implements SourceStore {
  readonly changed = new Emitter<[SourceChange]>();
  readonly caches: readonly [Cache<ProviderClass>, Cache<PodMount>];
  readonly #mounts: Index<PodMount>;
  readonly #classesIn: Index<ProviderClass>;
  readonly #latest = new Map<string, PodMount>();
  readonly #sources = new Map<string, ConfigSource>();

  constructor({ watches }: Engine, { keys, sourceSelector }: ReloadSettings) {
    const classes = watches.cache<ProviderClass>({
      type: { apiVersion: CSI_API_VERSION, kind: "SecretProviderClass" },
      project: ({ metadata: { annotations = {} } }, meta) => ({
        meta,
        ...readSourceAnnotations(annotations, keys),
        annotated: isAnnotated(annotations, keys),
      }),
    });
    const mounts = watches.cache({
      type: { apiVersion: CSI_API_VERSION, kind: "SecretProviderClassPodStatus" },
      project: (object, meta) =>
        projectMount(object, meta, matchesSelector(sourceSelector, object.metadata.labels)),
    });
    this.caches = [classes, mounts];
    this.#mounts = mounts.index(({ of }) => [of]);
    this.#classesIn = classes.index(({ meta }) => [meta.namespace ?? ""]);

    classes.changed.listen(({ meta, origin }) => this.#update(qualifiedName(meta), origin));
    mounts.changed.listen(({ before, after, origin }) => {
      if (after && after.content !== before?.content) this.#noteMount(after);
      const key = (after ?? before)?.of;
      if (key) this.#update(key, origin);
    });
  }

  get(object: { namespace?: string; name: string }): ConfigSource | undefined {
    return this.#sources.get(qualifiedName(object));
  }

  namesIn(namespace: string): string[] {
    return [...this.#classesIn.get(namespace)]
      .filter(({ meta }) => this.get(meta))
      .map(({ meta }) => meta.name);
  }

  #noteMount(mount: PodMount): void {
    const latest = this.#latest.get(mount.of);
    if (!latest || supersedes(mount, latest)) this.#latest.set(mount.of, mount);
  }

  /** Keeps the latest version for as long as a pod from its time is left, and then picks among the newer ones. */
  #dropOutdated(key: string): void {
    const [latest, mounts] = [this.#latest.get(key), [...this.#mounts.get(key)]];
    if (!latest || !mounts.every((mount) => isLater(mount, latest))) return;
    this.#latest.delete(key);
    for (const mount of mounts) this.#noteMount(mount);
  }

  #update(key: string, origin: ChangeOrigin): void {
    this.#dropOutdated(key);
    const [before, mount, providerClass] = [
      this.#sources.get(key),
      this.#latest.get(key),
      this.caches[0].get({ name: key }),
    ];
    const after = mount && providerClass && sourceOf(providerClass, mount);
    if (after) this.#sources.set(key, after);
    else this.#sources.delete(key);
    const meta = (after ?? before)?.meta;
    if (meta) this.changed.emit({ meta, before, after, origin });
  }
}

function isLater(mount: PodMount, than: PodMount): boolean {
  return isNewer(mount.meta.resourceVersion, than.meta.resourceVersion);
}

function supersedes(mount: PodMount, latest: PodMount): boolean {
  if (mount.rotated !== latest.rotated) return mount.rotated;
  return mount.rotated ? isLater(mount, latest) : isLater(latest, mount);
}

function sourceOf(
  providerClass: ProviderClass,
  { hash, content, keyDigests, selected, rotated, meta }: PodMount,
): ConfigSource {
  return {
    ...providerClass,
    meta: { ...providerClass.meta, writer: meta.writer },
    hash,
    content,
    keyDigests,
    selected,
    firstMount: !rotated,
  };
}

function projectMount({ metadata, status }: KubeObject, meta: Meta, selected: boolean): PodMount | undefined {
  const parsed = v.safeParse(MountStatus, status);
  if (!parsed.success) return undefined;
  const { secretProviderClassName: name, objects } = parsed.output;
  const entries = objects.map(({ id, version }): DataEntry => [id, Buffer.from(version)]);
  const content = contentOf([...entries, ["SecretProviderClassName", Buffer.from(name)]]);
  // The kind has no status subresource, so each change to the status counts as a generation.
  const rotated = (metadata.generation ?? 1) > 1;
  return { ...content, meta, of: qualifiedName({ namespace: meta.namespace, name }), selected, rotated };
}
