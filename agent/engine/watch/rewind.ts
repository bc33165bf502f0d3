import type { ObjectMeta } from "../../../shared/kube/objects";
import { isNewer } from "./meta";

/** The cluster's history is not the one that a watcher has followed, so none of its versions can be trusted. */
export class RewindError extends Error {
  constructor() {
    super("the cluster has gone back to an earlier state, as after a restore of etcd");
  }
}

/**
 * The last change that a watcher knows of. A watch that resumes just before it must deliver it again.
 *
 * After a restore, etcd gives out the same versions a second time, for other changes. Once it has passed the
 * watcher's version, the server resumes the watch without complaint, and only this overlap shows the fault.
 */
export class LastChange {
  readonly version: string;
  /** False if it is only the newest object of a list. Deletions may then have followed it. */
  readonly wasWatched: boolean;
  readonly #fingerprint: string;

  constructor(metadata: ObjectMeta, wasWatched: boolean) {
    this.version = metadata.resourceVersion;
    this.wasWatched = wasWatched;
    this.#fingerprint = fingerprintOf(metadata);
  }

  /** Undefined if the server's versions are not numbers. To a watch, `0` would mean any version. */
  get versionBefore(): string | undefined {
    return /^(?:[2-9]|[1-9]\d+)$/.test(this.version) ? String(BigInt(this.version) - 1n) : undefined;
  }

  /** Whether a replayed event is this change. It throws if the event cannot belong to the same history. */
  isReplayedBy(type: string, metadata: ObjectMeta): boolean {
    if (isNewer(this.version, metadata.resourceVersion)) return false;
    if (type === "BOOKMARK" || fingerprintOf(metadata) !== this.#fingerprint) throw new RewindError();
    return true;
  }
}

/** The same object can get the same version again, but not at the same time. */
function fingerprintOf({ uid, resourceVersion, managedFields = [] }: ObjectMeta): string {
  return `${uid} ${resourceVersion} ${managedFields.map(({ time }) => time)}`;
}
