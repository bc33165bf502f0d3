import { isReady } from "./builders";
import { LOOPBACK } from "./ports";

type Stage = "new" | "waiting" | "unready" | "ready" | "crashing" | "finished";

export function stageOf(pod): Stage {
  const { phase, containerStatuses } = pod.status;
  if (phase === "Pending") return containerStatuses ? "waiting" : "new";
  if (phase !== "Running") return "finished";
  if (containerStatuses?.[0].state.waiting) return "crashing";
  return isReady(pod) ? "ready" : "unready";
}

/** What a kubelet would report of a pod at this stage. */
export function podStatus(pod, stage: Stage, { exitCode = 0, restarted = false }) {
  const now = new Date().toISOString().replace(/\.\d+/, "");
  const ready = stage === "ready";
  const [before] = pod.status.containerStatuses ?? [];
  const recovered = stageOf(pod) === "crashing" && stage !== "crashing";
  const startedAt = (!restarted && before?.state.running?.startedAt) || now;
  const exited = (code) => ({
    terminated: { exitCode: code, reason: code === 0 ? "Completed" : "Error", startedAt, finishedAt: now },
  });
  const running = ["Running", { running: { startedAt } }];
  const [phase, state] = {
    waiting: ["Pending", { waiting: { reason: "ImagePullBackOff", message: "Back-off pulling image" } }],
    unready: running,
    ready: running,
    crashing: [
      "Running",
      { waiting: { reason: "CrashLoopBackOff", message: "Back-off restarting container" } },
    ],
    finished: [exitCode === 0 ? "Succeeded" : "Failed", exited(exitCode)],
  }[stage];

  const condition = (type, holds) => {
    const status = holds ? "True" : "False";
    const known = pod.status.conditions?.find((one) => one.type === type && one.status === status);
    const reason = holds ? null : stage === "finished" ? "PodCompleted" : "ContainersNotReady";
    return { type, status, reason, lastTransitionTime: known?.lastTransitionTime ?? now };
  };
  const identify = ({ name, image }) => ({ name, image, imageID: "" });

  return {
    phase,
    hostIP: LOOPBACK,
    startTime: pod.status.startTime ?? now,
    conditions: [
      condition("Initialized", true),
      condition("ContainersReady", ready),
      condition("Ready", ready),
    ],
    initContainerStatuses: pod.spec.initContainers?.map((container) => ({
      ...identify(container),
      ready: true,
      restartCount: 0,
      state: exited(0),
    })),
    containerStatuses: pod.spec.containers.map((container) => ({
      ...identify(container),
      ready,
      started: "running" in state,
      restartCount: (before?.restartCount ?? 0) + Number(restarted || recovered),
      state,
      lastState: restarted || stage === "crashing" ? exited(1) : before?.lastState,
    })),
  };
}
