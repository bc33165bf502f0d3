import { connect } from "node:net";
import type { Duplex } from "node:stream";
import * as v from "valibot";
import { WebSocket } from "ws";
import { hasStatus } from "../../../kube/errors";
import type { KubeObject } from "../../../kube/objects";
import { AgentPod, isAgentRunning } from "../../cluster/agent-pod";
import type { Cluster } from "../../cluster/cluster";
import { listAgentPods } from "../../cluster/installation";
import { findCauseBeyondPods } from "../../cluster/outage";
import { chooseAgentPod, notRunning, type PodHint } from "./agent-pod";
import { forwardPort } from "./port-forward";

/** A snapshot of 100,000 findings is about 60 MiB. */
const MAX_MESSAGE_BYTES = 256 * 2 ** 20;

/** A way to connect to the agent's stream. */
export interface AgentRoute {
  /** What a person calls the other end: a context, or an address. */
  place: string;
  /** Returns a socket that is still connecting. Aborting `signal` closes any tunnel under it. */
  dial(signal: AbortSignal, path?: string): Promise<WebSocket>;
  /** Makes the next dial go to this pod. A route to a fixed address does not have it. */
  prefer?(pod: string): void;
}

export function directRoute(address: string): AgentRoute {
  return {
    place: address,
    dial: async (_signal, path) =>
      new WebSocket(path ? new URL(path, address) : address, { maxPayload: MAX_MESSAGE_BYTES }),
  };
}

/** Connects to a loopback port that requires a key. */
export function loopbackRoute(port: number, key: string): AgentRoute {
  return {
    place: "this machine",
    dial: async (_signal, path) =>
      webSocketOver(connect(port, "127.0.0.1"), path, { authorization: `Bearer ${key}` }),
  };
}

/** Looks for the pod on every dial, since it may have been replaced. `onPods` gets each list of pods. */
export function portForwardRoute(
  cluster: Cluster,
  agentNamespace: string,
  onPods?: (pods: KubeObject[], signal: AbortSignal) => Promise<void>,
): AgentRoute {
  let hint: PodHint = {};
  return {
    place: cluster.context,
    prefer(pod) {
      hint = { leader: pod };
    },
    async dial(signal, path) {
      const pods = await listAgentPods(cluster, agentNamespace, signal);
      await onPods?.(pods, signal);
      const parsed = v.parse(v.array(AgentPod), pods);
      if (!parsed.some(isAgentRunning)) {
        const cause = await findCauseBeyondPods(cluster, agentNamespace, parsed, signal);
        if (cause) throw notRunning(cluster.context, cause);
      }
      const pod = chooseAgentPod(pods, agentNamespace, cluster.context, hint);
      hint = { tried: pod.name };
      const tunnel = await forwardPort(cluster.credentials, pod, signal).catch((error: unknown) => {
        if (hasStatus(error, 401)) cluster.credentials.forget();
        throw error;
      });
      return webSocketOver(tunnel, path);
    },
  };
}

function webSocketOver(connection: Duplex, path = "/", headers?: Record<string, string>): WebSocket {
  // VS Code sends any request with a host name through its own proxy agent, past `createConnection`.
  // It leaves socket paths alone, and this one is never opened.
  return new WebSocket(`ws+unix:/undrift:${path}`, {
    createConnection: () => connection,
    headers,
    maxPayload: MAX_MESSAGE_BYTES,
  });
}
