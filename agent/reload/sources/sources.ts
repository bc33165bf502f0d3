import {
  type BySourceKind,
  bySourceKind,
  SOURCE_KINDS,
  type SourceKind,
} from "../../../shared/features/reload/annotations";
import { changedKeys, contentOfKeys } from "../../../shared/features/reload/model/content";
import { type ConfigSource, projectSource } from "../../../shared/features/reload/model/source";
import type { LocalSourceRef } from "../../../shared/features/reload/references";
import type { ObjectRef } from "../../../shared/kube/objects";
import type { Condition } from "../../../shared/protocol/report";
import { Emitter } from "../../../shared/util/emitter";
import { matchesGlob } from "../../../shared/util/glob";
import { splitList } from "../../../shared/util/text";
import type { Engine } from "../../engine/engine";
import type { Cache, View } from "../../engine/watch/cache";
import type { Origin } from "../../engine/watch/store";
import type { ReloadSettings } from "../settings";
import { ProviderClasses } from "./provider-classes";

export interface SourceChange {
  meta: ObjectRef;
  before: ConfigSource | undefined;
  after: ConfigSource | undefined;
  origin: Origin;
}

/** The sources of one kind. */
export interface SourceStore {
  readonly caches: readonly (View & Pick<Cache<unknown>, "blindSpot">)[];
  readonly changed: { listen(listener: (change: SourceChange) => void): unknown };
  get(object: { namespace?: string; name: string }): ConfigSource | undefined;
  namesIn(namespace: string): string[];
}

/** Every ConfigMap, Secret and SecretProviderClass of the kinds that the agent follows. */
export class Sources {
  readonly changed = new Emitter<[LocalSourceRef, SourceChange]>();
  readonly views: readonly View[];
  readonly #stores: BySourceKind<SourceStore | undefined>;

  constructor(engine: Engine, settings: ReloadSettings) {
    this.#stores = bySourceKind((kind) =>
      settings.follows[kind] ? openStore(kind, engine, settings) : undefined,
    );
    this.views = Object.values(this.#stores).flatMap((store) => store?.caches ?? []);
    for (const kind of SOURCE_KINDS) {
      this.#stores[kind]?.changed.listen((change) => {
        const { before, after, meta } = change;
        if (before && after) {
          after.changedKeys =
            before.content === after.content ? before.changedKeys : changedKeys(before, after);
        }
        this.changed.emit({ kind, name: meta.name }, change);
      });
    }
  }

  get({ kind, name }: LocalSourceRef, namespace: string | undefined): ConfigSource | undefined {
    return this.#stores[kind]?.get({ namespace, name });
  }

  namesIn(kind: SourceKind, namespace: string): string[] {
    return this.#stores[kind]?.namesIn(namespace) ?? [];
  }

  blindSpot(kind: SourceKind, namespace: string | undefined): Condition | undefined {
    return this.#stores[kind]?.caches.flatMap((cache) => cache.blindSpot(namespace) ?? [])[0];
  }

  /** Whether a mirror holds what its source gives it. Undefined if it is no mirror, or its source is unseen. */
  mirrorInSync(kind: SourceKind, { mirrorOf, content }: ConfigSource): boolean | undefined {
    const original = mirrorOf && this.#stores[kind]?.get(mirrorOf);
    if (!original) return undefined;
    if (original.mirroredKeys === undefined) return content === original.content;
    const globs = splitList(original.mirroredKeys);
    return content === contentOfKeys(original, (key) => globs.some((glob) => matchesGlob(glob, key)));
  }
}

function openStore(kind: SourceKind, engine: Engine, settings: ReloadSettings): SourceStore {
  if (kind === "SecretProviderClass") return new ProviderClasses(engine, settings);
  const cache = engine.watches.cache({
    type: { apiVersion: "v1", kind },
    project: (object, meta) => projectSource(kind, object, meta, settings),
  });
  const byNamespace = cache.index(({ meta }) => [meta.namespace ?? ""]);
  return {
    caches: [cache],
    changed: cache.changed,
    get: (object) => cache.get(object),
    namesIn: (namespace) => Array.from(byNamespace.get(namespace), ({ meta }) => meta.name),
  };
}
