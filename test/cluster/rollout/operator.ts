import { uniqueName } from "../../lab";

export function ownedBy({ apiVersion, kind, metadata: { name, uid } }, controller = true) {
  return [{ apiVersion, kind, name, uid, controller }];
}

/**
 * The least operator: for each set that `wanted(owner)` gives, as `{ size, labels, spec }`, it makes pods
 * until there are enough. It never changes or removes one.
 */
export async function keepPods(lab, { apiVersion, kind, metadata }, wanted) {
  const { namespace, name } = metadata;
  const ownerReferences = ownedBy({ apiVersion, kind, metadata });
  const pass = async () => {
    const owner = await lab.kube.get({ apiVersion, kind, metadata });
    for (const { size, labels, spec } of wanted(owner)) {
      const all = { ...labels, owner: name };
      const selector = Object.entries(all).map((pair) => pair.join("="));
      const pods = await lab.kube.list("Pod", { namespace, labels: selector.join() });
      for (let count = pods.length; count < size; count++) {
        const metadata = { namespace, name: uniqueName(name), labels: all, ownerReferences };
        await lab.kube.create({ apiVersion: "v1", kind: "Pod", metadata, spec });
      }
    }
  };
  let passes = pass();
  await passes;
  await lab.kube.watch("Pod", { namespace, labels: `owner=${name}` }, (type) => {
    // A pass fails when the test is over and its owner gone.
    if (type === "DELETED") passes = passes.then(pass).catch(() => {});
  });
}
