import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Cluster } from "../../../shared/client/cluster/cluster";

/** An API server that has long been running, and serves this many updates a second. */
export function apiServer(id, perSecond) {
  const counter = () => id * 1e6 + (perSecond * performance.now()) / 1000;
  return () =>
    [
      "# TYPE apiserver_request_total counter",
      `apiserver_request_total{code="200",group="apps",resource="deployments",subresource="status",verb="PUT"} ${counter().toExponential()}`,
      `apiserver_flowcontrol_dispatched_requests_total{flow_schema="undrift.writes.ops.a.b",priority_level="x"} ${counter()}`,
      `process_start_time_seconds 1.7${id}e+09`,
    ].join("\n");
}

/**
 * Gives a function that starts a load balancer, which takes the servers in turn. `leases` has the age of
 * each server's Lease in seconds, and `schemas` the names of the FlowSchemas. What is absent is forbidden.
 */
export function useBalancer() {
  const undo = [];
  afterEach(() => {
    for (const step of undo.splice(0)) step();
  });

  return async ({ servers, leases, schemas }) => {
    const paths = [];
    let turn = 0;
    const list = (items) => JSON.stringify({ metadata: {}, items });
    const lease = (age) => ({
      metadata: { name: "a" },
      spec: { renewTime: new Date(Date.now() - age * 1000) },
    });
    const answerTo = (path) => {
      if (path === "/metrics") return servers && gzipSync(servers[turn++ % servers.length]());
      if (path.includes("/leases")) return leases && list(leases.map(lease));
      if (path.includes("/flowschemas"))
        return schemas && list(schemas.map((name) => ({ metadata: { name } })));
      return JSON.stringify({ preferredVersion: { groupVersion: "flowcontrol.apiserver.k8s.io/v1" } });
    };
    const server = createServer(({ url }, response) => {
      paths.push(url);
      const answer = answerTo(url);
      response.writeHead(answer ? 200 : 403).end(answer);
    }).listen(0, "127.0.0.1");
    await once(server, "listening");

    const directory = mkdtempSync(join(tmpdir(), "undrift-servers-"));
    const kubeconfig = join(directory, "kubeconfig");
    const cluster = { server: `http://127.0.0.1:${server.address().port}`, "insecure-skip-tls-verify": true };
    const config = {
      "current-context": "c",
      contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
      clusters: [{ name: "c", cluster }],
      users: [{ name: "u", user: { token: "t" } }],
    };
    writeFileSync(kubeconfig, JSON.stringify(config));
    undo.push(() => {
      server.close().closeAllConnections();
      rmSync(directory, { recursive: true });
    });
    return { cluster: new Cluster({ kubeconfig }), paths };
  };
}
