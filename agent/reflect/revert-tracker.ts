import type { Mirror } from "../../shared/features/reflect/projection";
import { refKey } from "../../shared/kube/objects";
import type { Report } from "../../shared/protocol/report";

/** GitOps tools apply every 3 to 10 minutes unless told otherwise. */
export const FORGET_REVERTS_MS = 65 * 60_000;

interface RevertHistory {
  uid: string;
  /** The source's revision that we last wrote. Having to write it again means that it was undone. */
  revision: string;
  reverts: number;
  otherWriter: string | undefined;
  at: number;
}

/** Notices a declared mirror that a GitOps tool keeps putting back to its manifest, however slowly. */
export class RevertTracker {
  readonly #histories = new Map<string, RevertHistory>();

  noteRepair({ meta, otherWriter: rival, automatic }: Mirror, revision: string, now: number): void {
    if (automatic) return;
    const last = this.#histories.get(refKey(meta));
    const isRepeat =
      last?.uid === meta.uid && last.revision === revision && now - last.at < FORGET_REVERTS_MS;
    const reverts = isRepeat ? (last.otherWriter === rival ? last.reverts : 0) + 1 : 0;
    this.#histories.set(refKey(meta), { uid: meta.uid, revision, reverts, otherWriter: rival, at: now });
  }

  forget(key: string): void {
    this.#histories.delete(key);
  }

  reportOn({ meta }: Mirror, now: number): Report | undefined {
    const history = this.#histories.get(refKey(meta));
    if (history?.uid !== meta.uid || history.reverts < 2 || now - history.at >= FORGET_REVERTS_MS)
      return undefined;
    const rival = history.otherWriter ?? "another client";
    return {
      object: meta,
      state: "drifted",
      reason: "Reverted",
      summary: `keeps being reverted by ${rival}`,
      message: `${rival} has undone this mirror's data ${history.reverts} times; leave the data out of its manifest, or tell the tool to ignore it.`,
      details: [
        "Flux: annotate the manifest with kustomize.toolkit.fluxcd.io/ssa: IfNotPresent",
        `Argo CD: set syncOptions: [RespectIgnoreDifferences=true] and ignoreDifferences: [{kind: ${meta.kind}, name: ${meta.name}, jsonPointers: [/data, /binaryData, /metadata/annotations]}]`,
      ],
    };
  }
}
