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
  meta: ObjectSummary;
  before: Value | undefined;
  after: Value | undefined;
  /** Whether the object came from the list with which the watch started. */
  isInitial: boolean;
}

/** A watch that the agent runs as an EventSource's ServiceAccount. */
export interface ObjectWatch<Value> {
  /** False until the first list has been read. */
  readonly hasListed: boolean;
  /** False while the cluster does not serve the kind. */
  readonly isServed: boolean;
  /** It changes whenever the watch is interrupted. */
  readonly epoch: number;
  onChange(listener: (change: WatchedChange<Value>) => void): void;
  /** Why the watch delivers nothing, if that is so. `action` completes "Undrift could not". */
  problem(action: string): Condition | undefined;
  watcherIds(): string[];
  close(): void;
}
