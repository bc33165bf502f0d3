import type { KubeObject, ObjectSummary } from "../../../kube/objects";
import type { Condition } from "../../common/report";

export interface ObjectWatchSpec<Value> {
  type: { apiVersion: string; plural: string } | { apiVersion: string; kind: string };
  scope: "cluster" | readonly string[];
  labelSelector?: string;
  fieldSelector?: string;
  /** Returns what to keep of an object, or undefined to ignore it. */
  project(object: KubeObject, meta: ObjectSummary): Value | undefined;
}

export interface WatchedChange<Value> {
  before: Value | undefined;
  after: Value | undefined;
}

/** A watch that the agent runs as an EventSource's ServiceAccount. */
export interface ObjectWatch<Value> {
  /** False until the first list has been read. */
  readonly hasListed: boolean;
  /** False while the cluster does not serve the kind. */
  readonly isServed: boolean;
  /** Whether the watch is open and current. */
  readonly isLive: boolean;
  /** It changes whenever the watch is interrupted. */
  readonly epoch: number;
  onChange(listener: (change: WatchedChange<Value>) => void): void;
  /** Why the watch delivers nothing, if that is so. `action` completes "Undrift could not". */
  problem(action: string): Condition | undefined;
  watcherIds(): string[];
  close(): void;
}

/** The JSON of the objects that one namespace watches. Each version is kept once, however many listeners hold it. */
export interface ObjectTexts {
  get(key: string): string | undefined;
  /** Returns undefined if the namespace has used up its share of the agent's memory. */
  hold(key: string, json: string): HeldText | undefined;
  /** How many more characters the namespace may hold now. */
  room(): number;
  /**
   * Counts objects that are known by name, whether or not their text is held. A negative number gives some back.
   * Returns false, and counts none, if the namespace would be over its share.
   */
  count(objects: number): boolean;
}

export interface HeldText {
  json: string;
  /** Keeps the text until the result has been released too. */
  holdAgain(): HeldText;
  release(): void;
}
