import type { Report } from "../../shared/features/common/report";
import type { Mirror } from "../../shared/features/reflect/projection";
import { refKey } from "../../shared/kube/objects";

/** GitOps tools apply every 3 to 10 minutes unless told otherwise. */
export const FORGET_REVERTS_MS = 65 * 60_000;

interface RevertHistory {
  uid: string;
  /**
   * The source's revision that the agent last wrote. If it has to write the same one again, someone undid it.
   */
  revision: string;
  reverts: number;
  otherWriter: string | undefined;
  at: number;
}

/**
 * Detects a declared mirror that a GitOps tool keeps resetting to its manifest, too slowly for the writer's
 * brake to notice.
 */
export class RevertTracker {
  readonly #histories = new Map<string, RevertHistory>();

  noteRepair({ meta, otherWriter, automatic }: Mirror, revision: string, now: number): void {
    if (automatic) return;
    const last = this.#histories.get(refKey(meta));
    const isRepeat =
      last?.uid === meta.uid && last.revision === revision && now - last.at < FORGET_REVERTS_MS;
    const reverts = isRepeat ? (last.otherWriter === otherWriter ? last.reverts : 0) + 1 : 0;
    this.#histories.set(refKey(meta), { uid: meta.uid, revision, reverts, otherWriter, at: now });
  }

  forget(key: string): void {
    this.#histories.delete(key);
  }

  reportOn({ meta }: Mirror, now: number): Report | undefined {
    const history = this.#histories.get(refKey(meta));
    if (history?.uid !== meta.uid || history.reverts < 2 || now - history.at >= FORGET_REVERTS_MS)
      return undefined;
    const writer = history.otherWriter ?? "another client";
    return {
      object: meta,
      state: "drifted",
      reason: "Reverted",
      summary: `keeps being reverted by ${writer}`,
      message: `${writer} has undone this mirror's data ${history.reverts} times; leave the data out of its manifest, or tell the tool to ignore it.`,
      details: [
        "Flux: annotate the manifest with kustomize.toolkit.fluxcd.io/ssa: IfNotPresent",
        `Argo CD: set syncOptions: [RespectIgnoreDifferences=true] and ignoreDifferences: [{kind: ${meta.kind}, name: ${meta.name}, jsonPointers: [/data, /binaryData, /metadata/annotations]}]`,
      ],
    };
  }
}
