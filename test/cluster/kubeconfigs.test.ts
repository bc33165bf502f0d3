import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { connect, createServer } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { pipeline } from "node:stream";
import tls from "node:tls";
import { Cluster } from "../../shared/client/cluster/cluster";
import { AgentRequests } from "../../shared/client/requests";
import { StatusFeed } from "../../shared/client/stream/feed";
import { waitForResyncAnswer } from "../../shared/client/stream/resync-answer";
import { portForwardRoute } from "../../shared/client/stream/routes/route";
import { eventually, LOOPBACK, listen, temporaryDirectory, useLab } from "../lab";

describe("a person's kubeconfig serves for requests and the port-forward", function () {
  this.timeout(120_000);
  const lab = useLab();
  let agent;
  let directory;

  before(async () => {
    agent = await lab.startAgent({ flags: ["--features=reflect"] });
  });
  beforeEach(() => {
    directory = temporaryDirectory("kubeconfigs");
  });

  function write(name, content) {
    const path = join(directory, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
    return path;
  }

  function kubeconfigOf(cluster, user = { token: lab.kube.credentials.token }) {
    const { server, ca } = lab.kube.credentials;
    return write("config", {
      "current-context": "c",
      contexts: [{ name: "c", context: { cluster: "c", user: "c" } }],
      clusters: [{ name: "c", cluster: { server, "certificate-authority-data": btoa(ca), ...cluster } }],
      users: [{ name: "c", user }],
    });
  }

  async function works(kubeconfig) {
    const cluster = new Cluster({ kubeconfig });
    const feed = new StatusFeed(portForwardRoute(cluster, agent.namespace));
    lab.defer(() => [feed.stop(), cluster.close()]);
    await eventually(() => assert.deepEqual(feed.health, { state: "live" }));
    const answer = await waitForResyncAnswer(
      feed,
      await new AgentRequests(cluster, agent.namespace).resync({ type: "agent" }),
    );
    assert.match(answer.message, /Relisted/);
    return cluster;
  }

  async function serve(server) {
    lab.defer(() => [server.close(), server.closeAllConnections?.()]);
    return `${LOOPBACK}:${await listen(server)}`;
  }

  /** Serves the lab under /k8s/one, to whoever shows the lab's own certificate. */
  async function gateway() {
    const { tls: pair, port } = lab.controlPlane;
    const upstream = { host: LOOPBACK, port, ca: pair.cert };
    const admit = ({ socket, url, headers }) =>
      socket.getPeerCertificate().fingerprint256 === new X509Certificate(pair.cert).fingerprint256 &&
      url.startsWith("/k8s/one/api") && {
        path: url.replace("/k8s/one", ""),
        headers: { ...headers, authorization: `Bearer ${lab.kube.credentials.token}` },
      };
    const server = https.createServer({ ...pair, requestCert: true, rejectUnauthorized: false });
    server.on("request", (incoming, reply) => {
      const admitted = admit(incoming);
      if (!admitted) return reply.writeHead(401).end();
      const outgoing = https.request({ ...upstream, ...admitted, method: incoming.method }, (answer) =>
        answer.pipe(reply.writeHead(answer.statusCode, answer.headers)),
      );
      incoming.pipe(outgoing.on("error", () => reply.destroy()));
    });
    server.on("upgrade", (incoming, socket) => {
      const admitted = admit(incoming);
      if (!admitted) return socket.destroy();
      const lines = Object.entries(admitted.headers).map(([name, value]) => `${name}: ${value}\r\n`);
      const far = tls.connect(upstream);
      far.write(`GET ${admitted.path} HTTP/1.1\r\n${lines.join("")}\r\n`);
      pipeline(socket, far, socket, () => {});
    });
    return `https://${await serve(server)}/k8s/one/`;
  }

  it("as a list of files, with a token file and a CA beside the file that names each", async () => {
    const { server, ca, token } = lab.kube.credentials;
    write("users/token", `${token}\n`);
    write("clusters/ca.crt", ca);
    const files = [
      join(directory, "missing"),
      write("empty", ""),
      write("first", {
        "current-context": "c",
        contexts: [{ name: "c", context: { cluster: "c", user: "c" } }],
      }),
      write("users/config", {
        "current-context": "other",
        users: [{ name: "c", user: { tokenFile: "token" } }],
      }),
      write("clusters/config", {
        clusters: [{ name: "c", cluster: { server, "certificate-authority": "ca.crt" } }],
        users: [{ name: "c", user: { token: "shadowed" } }],
      }),
    ];
    assert.equal((await works(files.join(delimiter))).context, "c");
  });

  it("with a client certificate in files, and a path in the server's URL", async () => {
    write("me.crt", lab.controlPlane.tls.cert);
    write("me.key", lab.controlPlane.tls.key);
    await works(
      kubeconfigOf({ server: await gateway() }, { "client-certificate": "me.crt", "client-key": "me.key" }),
    );
  });

  it("with a client certificate from an exec plugin, through a proxy-url", async () => {
    const server = await gateway();
    let tunnels = 0;
    const proxy = http.createServer().on("connect", (_, client) => {
      tunnels++;
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      pipeline(client, connect(Number(new URL(server).port), LOOPBACK), client, () => {});
    });
    const { cert, key } = lab.controlPlane.tls;
    const answer = JSON.stringify({ status: { clientCertificateData: cert, clientKeyData: key } });
    const exec = {
      command: process.execPath,
      args: ["-p", "process.env.ANSWER"],
      env: [{ name: "ANSWER", value: answer }],
    };
    await works(kubeconfigOf({ server, "proxy-url": `http://${await serve(proxy)}` }, { exec }));
    assert.ok(tunnels >= 2, "The search for the pod and the port-forward each need a tunnel.");
  });

  it("through a proxy that asks for a password, and says when that is refused", async () => {
    const proxy = http.createServer().on("connect", ({ headers }, client) => {
      if (headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss")}`)
        return client.end("HTTP/1.1 407 No\r\n\r\n");
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      pipeline(client, connect(lab.controlPlane.port, LOOPBACK), client, () => {});
    });
    const address = await serve(proxy);
    await works(kubeconfigOf({ "proxy-url": `http://me:p%40ss@${address}` }));

    const { client } = new Cluster({
      kubeconfig: kubeconfigOf({ "proxy-url": `http://me:wrong@${address}` }),
    });
    await assert.rejects(client.getPath("/version"), new RegExp(`the proxy at ${address} answered 407`));
  });

  it("through a SOCKS proxy", async () => {
    let tunnels = 0;
    const proxy = createServer(async (client) => {
      await once(client, "data");
      client.write(Buffer.from([5, 0]));
      await once(client, "data");
      client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      tunnels++;
      pipeline(client, connect(lab.controlPlane.port, LOOPBACK), client, () => {});
    });
    await works(kubeconfigOf({ "proxy-url": `socks5://${await serve(proxy)}` }));
    assert.ok(tunnels >= 2);
  });
});
