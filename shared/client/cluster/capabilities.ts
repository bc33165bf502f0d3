import * as v from "valibot";
import type { Capabilities } from "../../render/helm";
import { type Cluster, REQUEST_TIMEOUT_MS } from "./cluster";

const Version = v.object({ gitVersion: v.string() });
const Groups = v.object({
  groups: v.array(v.object({ versions: v.array(v.object({ groupVersion: v.string() })) })),
});
const Resources = v.object({ resources: v.array(v.object({ kind: v.string() })) });

/** The cluster's version and APIs, as Helm gives them to a chart. */
export async function readCapabilities({ client }: Cluster): Promise<Capabilities> {
  const read = (path: string): Promise<unknown> => client.getPath(path, { timeoutMs: REQUEST_TIMEOUT_MS });
  const [version, apis] = await Promise.all([read("/version"), read("/apis")]);
  const groupVersions = v
    .parse(Groups, apis)
    .groups.flatMap(({ versions }) => versions.map((one) => one.groupVersion));
  const kinds = ["v1", ...groupVersions].map(async (name) => {
    // Helm too goes on without an aggregated API that does not answer.
    const list = v.safeParse(
      Resources,
      await read(`${name === "v1" ? "/api" : "/apis"}/${name}`).catch(() => {}),
    );
    return [name, ...(list.success ? list.output.resources.map(({ kind }) => `${name}/${kind}`) : [])];
  });
  return {
    kubeVersion: v.parse(Version, version).gitVersion,
    apiVersions: [...new Set((await Promise.all(kinds)).flat())],
  };
}
