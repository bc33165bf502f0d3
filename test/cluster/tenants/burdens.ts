import { configMap, deployment } from "../../lab";

const NAMED = "configmap.reloader.stakater.com/reload";
const COSTLY_PATTERN = "(.*){1000}(.*){1000}(.*){1000}[0-7].{100}[xy]";
const SLOW = { timeout: 120_000 };

const times = (count: number, make) => Array.from({ length: count }, (_, index) => make(index));
const longName = (index: number) => `c${index}-`.padEnd(240, "x");
const idle = (name: string, options) => deployment(name, { replicas: 0, ...options });

async function createAll(kube, objects) {
  for (let start = 0; start < objects.length; start += 20)
    await Promise.all(objects.slice(start, start + 20).map((object) => kube.create(object)));
}

/**
 * What one namespace can do to the agent with its own rights. Each returns once the agent has met it, and stays.
 * One that makes work hang gives a check that the work still does.
 */
export const BURDENS = {
  async "patterns that are costly to match"({ lab: { kube }, agent, namespace }) {
    await createAll(
      kube,
      times(6, (index) => configMap(`${namespace}/${longName(1000 + index)}`)),
    );
    const annotations = { [NAMED]: times(10, () => COSTLY_PATTERN).join() };
    const workloads = times(30, (index) => idle(`${namespace}/costly-${index}`, { annotations }));
    await createAll(kube, workloads);
    await agent.finding(workloads.at(-1), { reason: "InvalidPattern" }, SLOW);
  },
};
