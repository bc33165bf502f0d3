import pLimit from "p-limit";
import type { ObjectRef } from "../kube/objects";
import { MultiMap } from "../util/multimap";
import { listOf } from "../util/text";
import type { ObjectSet, ObjectType, TypedObject } from "./objects";

export interface ListQuery {
  /** All namespaces if absent. */
  namespace?: string;
  name?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
}

/** Where a preview gets the present objects: from a cluster, or from files. */
export interface ObjectReader {
  /** Files hold no pods and no mirrors, and need not declare their namespaces. */
  readonly isCluster: boolean;
  /** Undefined if that is not known of the kind. */
  isNamespaced(type: ObjectType): Promise<boolean | undefined>;
  get(object: ObjectRef): Promise<TypedObject | undefined>;
  /** Empty for a kind that is not installed. Undefined if the user may not list these objects. */
  list(type: ObjectType, query: ListQuery): Promise<TypedObject[] | undefined>;
}

export function fileReader(objects: ObjectSet): ObjectReader {
  return {
    isCluster: false,
    isNamespaced: async () => undefined,
    get: async (object) => objects.get(object),
    list: async (type, { namespace, name }) =>
      objects
        .ofType(type)
        .filter(
          ({ metadata }) =>
            (namespace ?? metadata.namespace) === metadata.namespace &&
            (name ?? metadata.name) === metadata.name,
        ),
  };
}

export const READS_AT_ONCE = 8;
/** For more namespaces than this, one list of the whole cluster is cheaper. */
const MAX_SEPARATE_LISTS = 10;

/** Lists objects with the user's rights, and remembers where those were lacking. */
export class Lister {
  readonly reader: ObjectReader;
  readonly #forbidden = new MultiMap<string>();
  readonly #limit = pLimit(READS_AT_ONCE);

  constructor(reader: ObjectReader) {
    this.reader = reader;
  }

  /** One sentence for each kind that could not be listed somewhere. */
  get gaps(): string[] {
    return Array.from(this.#forbidden.keys(), (kind) => {
      const namespaces = listOf([...this.#forbidden.get(kind)].sort());
      return `You may not list the kind ${kind} in ${namespaces}, so effects there may be missing.`;
    });
  }

  isForbidden(kind: string, namespace = ""): boolean {
    return this.#forbidden.get(kind).has(namespace);
  }

  async listIn(
    type: ObjectType,
    namespaces: ReadonlySet<string>,
    query: ListQuery = {},
  ): Promise<TypedObject[]> {
    const all =
      namespaces.size > MAX_SEPARATE_LISTS && (await this.#limit(() => this.reader.list(type, query)));
    if (all) return all.filter(({ metadata }) => namespaces.has(metadata.namespace ?? ""));
    const readable = [...namespaces].filter((namespace) => !this.isForbidden(type.kind, namespace));
    const lists = await this.#limit.map(readable, async (namespace) => {
      const objects = await this.reader.list(type, { ...query, namespace });
      if (!objects) this.#forbidden.add(type.kind, namespace);
      return objects ?? [];
    });
    return lists.flat();
  }

  /** `namespaces` are tried one by one if the user may not list the whole cluster. */
  async listEverywhere(
    type: ObjectType,
    namespaces: ReadonlySet<string>,
    query: ListQuery,
  ): Promise<TypedObject[]> {
    return (await this.#limit(() => this.reader.list(type, query))) ?? this.listIn(type, namespaces, query);
  }
}
