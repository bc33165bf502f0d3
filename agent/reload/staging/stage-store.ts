import type { Condition } from "../../../shared/features/common/report";
import type { SourceKind } from "../../../shared/features/reload/annotations";
import { namespaceOfKey, parseRecordKey, recordKey } from "../../../shared/features/reload/model/record";
import { CSI_API_VERSION } from "../../../shared/features/reload/model/source";
import { StageRecord } from "../../../shared/features/reload/staging/record";
import { describeRef, type ObjectRef, qualifiedName } from "../../../shared/kube/objects";
import type { Engine } from "../../engine/engine";
import type { LedgerSection } from "../../engine/ledger/section";
import { LedgerFullError } from "../../engine/ledger/shard";

const API_VERSIONS = {
  ConfigMap: "v1",
  Secret: "v1",
  SecretProviderClass: CSI_API_VERSION,
} satisfies Record<SourceKind, string>;

/** The stages that are open, by source. Memory holds them too, so a full ledger releases no workload. */
export class StageStore {
  readonly #engine: Engine;
  readonly #section: LedgerSection<StageRecord>;
  readonly #open = new Map<string, { source: ObjectRef; record: StageRecord }>();
  /** By kind and qualified name of a mirror, the source whose stage lists it. */
  readonly #byMirror = new Map<string, ObjectRef>();

  constructor(engine: Engine) {
    this.#engine = engine;
    this.#section = engine.ledger.section("stages", StageRecord, namespaceOfKey);
  }

  /** Call this whenever the ledger has been read. Returns the sources whose stage may have changed. */
  load(): ObjectRef[] {
    const before = this.sources();
    const stored = this.#section.keys().flatMap((key) => parseRecordKey(key, API_VERSIONS) ?? []);
    for (const source of stored) this.#remember(source, this.#section.get(recordKey(source)));
    return [...before, ...stored];
  }

  sources(): ObjectRef[] {
    return Array.from(this.#open.values(), ({ source }) => source);
  }

  get(source: ObjectRef): StageRecord | undefined {
    return this.#open.get(recordKey(source))?.record;
  }

  sourceOfMirror(mirror: ObjectRef): ObjectRef | undefined {
    return this.#byMirror.get(`${mirror.kind} ${qualifiedName(mirror)}`);
  }

  whyUnavailable(source: ObjectRef): Condition | undefined {
    return this.#section.whyUnavailable(recordKey(source));
  }

  set(source: ObjectRef, record: StageRecord | undefined): void {
    this.#remember(source, record);
    try {
      this.#section.set(recordKey(source), record);
    } catch (error) {
      if (!(error instanceof LedgerFullError)) throw error;
      this.#engine.log.warn("stage not stored", { source: describeRef(source), error: error.message });
    }
  }

  #remember(source: ObjectRef, record: StageRecord | undefined): void {
    for (const mirror of this.get(source)?.mirrors ?? []) this.#byMirror.delete(`${source.kind} ${mirror}`);
    for (const mirror of record?.mirrors ?? []) this.#byMirror.set(`${source.kind} ${mirror}`, source);
    if (record) this.#open.set(recordKey(source), { source, record });
    else this.#open.delete(recordKey(source));
  }
}
