import * as v from "valibot";
import { ObjectRef } from "../kube/objects";
import { Activity } from "./activity";
import { Finding, FindingState } from "./findings";
import { withDerivedFields } from "./legacy-adapter";
import { Rates } from "./rates";
import { WatcherStatus } from "./watchers";

/** Raised only for a change that an older client would misread. New fields and message types need none. */
export const PROTOCOL_VERSION = 1;

/** The agent sends some message at least this often. */
export const HEARTBEAT_INTERVAL_MS = 5000;

const StreamedAgentInfo = v.object({
  version: v.string(),
  namespace: v.string(),
  pod: v.optional(v.string()),
  startedAt: v.string(),
  features: v.array(v.string()),
  /** The namespaces that it watches. Absent for the whole cluster. */
  scope: v.optional(v.array(v.string())),
  dryRun: v.boolean(),
  /** By feature, the settings that decide its plans. `shared/preview/settings.ts` validates them. */
  settings: v.optional(v.record(v.string(), v.unknown())),
  /** Whether the control ConfigMap has the pause annotation. */
  paused: v.boolean(),
  /** False until the first lists have finished. Until then, a missing finding means nothing. */
  loaded: v.boolean(),
  /** The leader's pod. Only a standby replica sets it, and a standby has no findings. */
  leader: v.optional(v.string()),
  /** Set by an agent that a client runs for itself. `unread` is what its user may not read. */
  local: v.optional(v.object({ unread: v.array(v.string()) })),
  /** Never streamed. A client sets it for an agent of release 0.1.0, which reports no pauses or due writes. */
  legacy: v.optional(v.boolean()),
});

/** One of several agents that split a cluster. */
export interface MemberAgent {
  namespace: string;
  /** Absent if the client has never reached it. */
  agent?: v.InferOutput<typeof StreamedAgentInfo>;
  /** Why the client cannot reach it now. */
  problem?: string;
}

/** The added fields are never streamed. A client sets them when it merges agents or reads Events. */
export type AgentInfo = v.InferOutput<typeof StreamedAgentInfo> & {
  members?: MemberAgent[];
  /** The status was built from Events, which report only recent problems. */
  fromEvents?: true;
};

export const ResyncAnswer = v.object({
  /** The object that carried the token. */
  object: ObjectRef,
  token: v.string(),
  /** The worst state among the findings that were refreshed. */
  outcome: FindingState,
  message: v.string(),
  at: v.string(),
});
export type ResyncAnswer = v.InferOutput<typeof ResyncAnswer>;

const envelope = {
  v: v.number(),
  /** Starts at 0 with the snapshot, and rises by one with every message. */
  seq: v.number(),
  /** The agent's clock. */
  at: v.string(),
  /** The agent fills in the typed fields of its findings. An agent of release 0.1.0 does not. */
  typedFields: v.optional(v.boolean()),
};

const Snapshot = v.object({
  ...envelope,
  type: v.literal("snapshot"),
  agent: StreamedAgentInfo,
  findings: v.array(Finding),
  watchers: v.array(WatcherStatus),
  rates: Rates,
  resyncs: v.array(ResyncAnswer),
  activity: v.optional(v.array(Activity)),
});
export type Snapshot = v.InferOutput<typeof Snapshot>;

/** Holds only what changed. `findings` and `watchers` replace those with the same id. */
const Delta = v.object({
  ...envelope,
  type: v.literal("delta"),
  agent: v.optional(StreamedAgentInfo),
  findings: v.optional(v.array(Finding)),
  removedFindings: v.optional(v.array(v.string())),
  watchers: v.optional(v.array(WatcherStatus)),
  removedWatchers: v.optional(v.array(v.string())),
  rates: v.optional(Rates),
  resyncs: v.optional(v.array(ResyncAnswer)),
  activity: v.optional(v.array(Activity)),
});
export type Delta = v.InferOutput<typeof Delta>;

const Heartbeat = v.object({ ...envelope, type: v.literal("heartbeat") });

const Message = v.variant("type", [Snapshot, Delta, Heartbeat]);
export type Message = v.InferOutput<typeof Message>;

const Envelope = v.looseObject({ ...envelope, type: v.string() });
const KNOWN_TYPES: readonly string[] = Message.options.map((option) => option.entries.type.literal);

export class ProtocolError extends Error {}

/**
 * Validates a message on receipt. A message of an unknown type counts as a heartbeat.
 * The findings in the result have their typed fields, whichever release of the agent sent them.
 */
export function parseMessage(text: string): Message {
  const json = parseJson(text);
  if (v.is(v.object({ v: v.number() }), json) && json.v !== PROTOCOL_VERSION) {
    const older = json.v > PROTOCOL_VERSION ? "this client" : "the agent";
    throw new ProtocolError(
      `The agent speaks protocol ${json.v} and this client speaks ${PROTOCOL_VERSION}. Upgrade ${older}.`,
    );
  }
  const sent = validate(Envelope, json);
  const message = validate(Message, KNOWN_TYPES.includes(sent.type) ? sent : { ...sent, type: "heartbeat" });
  if (message.typedFields || message.type === "heartbeat") return message;
  if (message.agent) message.agent.legacy = true;
  if (message.findings) message.findings = message.findings.map(withDerivedFields);
  return message;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new ProtocolError("The agent sent a message that is not JSON.");
  }
}

function validate<Schema extends v.GenericSchema>(schema: Schema, json: unknown): v.InferOutput<Schema> {
  const result = v.safeParse(schema, json, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  throw new ProtocolError(`The agent sent a malformed message, at ${v.getDotPath(issue) ?? "its top"}.`);
}
