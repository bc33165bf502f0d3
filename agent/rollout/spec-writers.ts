import { isDeepStrictEqual } from "node:util";
import type { PodOwner } from "../../shared/features/rollout/model/owner";
import type { Cache } from "../engine/watch/cache";

/** Works out who has outdated an owner's pods. Its last writer would not do: that is mostly its operator. */
export class SpecWriters {
  readonly #owners: Cache<PodOwner>;
  /** By UID: who has changed the spec since the pods were last current. Undefined stands for an unknown writer. */
  readonly #writers = new Map<string, Set<string | undefined>>();

  constructor(owners: Cache<PodOwner>) {
    this.#owners = owners;
    owners.changed.listen(({ meta, before, after, origin }) => {
      if (before && before.uid !== after?.uid) this.#writers.delete(before.uid);
      // A list may have skipped versions.
      else if (before && after && !isDeepStrictEqual(wishesOf(before), wishesOf(after)))
        this.#writers.get(after.uid)?.add(origin === "event" ? meta.writer : undefined);
    });
  }

  /** No pod is behind this version of the owner. */
  sawCurrent(owner: PodOwner): void {
    const latest = this.#owners.get(owner.ref);
    if (latest?.uid === owner.uid && isDeepStrictEqual(wishesOf(latest), wishesOf(owner)))
      this.#writers.set(owner.uid, new Set());
  }

  /** Undefined if there were several, or if a change was not seen as it happened. */
  of({ uid }: PodOwner): string | undefined {
    const [writer, ...others] = this.#writers.get(uid) ?? [];
    return others.length === 0 ? writer : undefined;
  }
}

function wishesOf({ templateDigest, groups, settings }: PodOwner): unknown {
  return [templateDigest ?? groups.map(({ leaves }) => leaves), settings.restart];
}
