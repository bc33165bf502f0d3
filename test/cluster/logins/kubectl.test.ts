import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { stringify } from "yaml";
import {
  Child,
  freePort,
  Kube,
  LOOPBACK,
  listen,
  PROJECT_ROOT,
  temporaryDirectory,
  until,
  writeKubeconfig,
} from "../../lab";
import { findKubectl } from "../../lab/binaries";
import { buildOnce } from "../../lab/build";
import { ADMIN, ControlPlane } from "../../lab/control-plane";
import { CASES } from "./cases";
import { gateway, HIDDEN_HOST, httpProxy, makeCertificates, socksProxy, startIssuer } from "./servers";

const ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
/** Gives one process a /var/run of its own, with the ServiceAccount's files from its home. */
const AS_IN_A_POD = [
  ...["unshare", "--map-root-user", "--mount", "sh", "-c"],
  `mount -t tmpfs none /var/run && mkdir -p ${ACCOUNT} && cp account/* ${ACCOUNT} && exec "$@"`,
  "-",
];
const CAN_MOUNT =
  spawnSync("unshare", ["--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", "/var/run"]).status ===
  0;
/** Where mounting is forbidden, as in most containers, Undrift's reads are redirected, and kubectl is left out. */
const REDIRECT = `const fs = require("fs");
  for (const [name, real] of ["existsSync", "openSync", "readFileSync"].map((name) => [name, fs[name]]))
    fs[name] = (path, ...rest) => real(path.replace?.("${ACCOUNT}", "account") ?? path, ...rest);`;

describe(`Undrift logs in as kubectl does${CAN_MOUNT ? "" : " (in a pod, by its recorded outcomes)"}`, function () {
  this.timeout(180_000);
  const servers = [];
  let plane;
  let kubectl;
  let kubectlProxy;
  let world;

  async function serve(server) {
    servers.push(server);
    return `${LOOPBACK}:${await listen(server)}`;
  }

  before(async function () {
    this.timeout(900_000);
    const certificates = await makeCertificates();
    const { root, serving } = certificates;
    const issuer = await startIssuer(serving);
    servers.push(issuer.server);
    const folder = folderWith({ cert: serving.cert, key: serving.key });
    plane = new ControlPlane({
      apiServerFlags: [
        `--client-ca-file=${root.path}`,
        `--tls-sni-cert-key=${folder}/cert,${folder}/key:${HIDDEN_HOST}`,
        ...[`--oidc-issuer-url=${issuer.url}`, `--oidc-ca-file=${root.path}`],
        ...["--oidc-client-id=kubernetes", "--oidc-username-prefix=-"],
      ],
    });
    [kubectl] = await Promise.all([findKubectl(), buildOnce(), plane.start()]);
    const withOidc = new Kube({ ...plane.credentialsOf(ADMIN), token: issuer.idToken("ready") });
    await plane.waitFor(() => withOidc.request("GET", "/api"));

    const proxyPort = await freePort();
    const proxied = writeKubeconfig(join(folder, "proxied"), plane.credentialsOf("person-8"));
    const args = ["proxy", `--kubeconfig=${proxied}`, `--port=${proxyPort}`];
    kubectlProxy = new Child(kubectl, args, { env: { HOME: folder } });
    await plane.waitFor(() => kubectlProxy.lines.some((line) => line.includes("Starting to serve")));

    const printNamespace = join(folder, "print-namespace.js");
    const entryPoints = [join(__dirname, "print-namespace.ts")];
    await build({ entryPoints, outfile: printNamespace, bundle: true, minify: true, platform: "node" });

    const gatewayAddress = await serve(gateway(serving, plane));
    const gatewayPort = Number(gatewayAddress.split(":")[1]);
    world = {
      ...certificates,
      issuer,
      printNamespace,
      server: plane.server,
      ca: plane.tls.cert,
      admin: { token: plane.credentialsOf(ADMIN).token },
      person: (number) => ({ token: plane.credentialsOf(`person-${number}`).token }),
      gateway: `https://${gatewayAddress}`,
      gatewayPort,
      kubectlProxy: `${LOOPBACK}:${proxyPort}`,
      nowhere: await serve(createServer((socket) => socket.destroy())),
      proxies: {
        http: await serve(httpProxy(gatewayPort)),
        https: await serve(httpProxy(gatewayPort, serving)),
        socks5: await serve(socksProxy(gatewayPort)),
      },
    };
  });
  after(async () => {
    for (const server of servers) server.close().closeAllConnections?.();
    await Promise.all([kubectlProxy?.kill(), plane?.stop()]);
  });

  /** Runs a command about one ConfigMap, in a new home. The audit log says who asked for it, and where. */
  async function attempt(command, { files, env, args = [], inPod, prepare, onSeeing, typed, check }) {
    const account = { "account/token": world.person(9).token, "account/ca.crt": world.intermediate.cert };
    const home = folderWith({
      ...files,
      ...account,
      "account/namespace": "hosting",
      "redirect.js": REDIRECT,
    });
    prepare?.(home);
    const name = randomUUID();
    const pod = { KUBERNETES_SERVICE_HOST: LOOPBACK, KUBERNETES_SERVICE_PORT: world.gatewayPort };
    const words = [...(inPod && CAN_MOUNT ? AS_IN_A_POD : []), ...command, `configmap/${name}`, ...args];
    // `script` gives the command a terminal.
    const [program, ...rest] = typed ? ["script", "-qec", `'${words.join("' '")}'`, "/dev/null"] : words;
    const logSize = statSync(plane.auditLog).size;
    const child = spawn(program, rest, {
      cwd: home,
      stdio: ["pipe", "ignore", "pipe"],
      env: {
        PATH: process.env.PATH,
        HOME: home,
        // With no cluster, kubectl would otherwise try whatever listens on localhost:8080.
        KUBERNETES_MASTER: `http://${world.nowhere}`,
        ...(inPod && pod),
        ...(inPod && !CAN_MOUNT && { NODE_OPTIONS: "--require=./redirect.js" }),
        ...env,
      },
    });
    if (typed) child.stdin.write(typed);
    let printed = "";
    child.stderr.on("data", (text) => {
      printed += text;
      if (onSeeing && printed.includes(onSeeing[0])) writeFileSync(join(home, onSeeing[1]), "");
    });
    await once(child, "close");
    check?.(home);

    const find = (stage) =>
      String(readFileSync(plane.auditLog).subarray(logSize))
        .split("\n")
        .slice(0, -1)
        .find((line) => line.includes(name) && line.includes(`"stage":"${stage}"`));
    // The server logs a request before it answers, but its end may be logged after the client has gone.
    if (!find("RequestReceived")) return { outcome: null, printed };
    const { user, impersonatedUser, userAgent, objectRef } = JSON.parse(
      await until(() => find("ResponseComplete")),
    );
    const via = /via (gateway)$/.exec(userAgent)?.[1];
    return { printed, outcome: outcomeOf({ user: user.username, as: impersonatedUser, via, ...objectRef }) };
  }

  for (const [title, caseIn] of Object.entries(CASES)) {
    it(title, async () => {
      const wanted = caseIn(world);
      const runsKubectl = !wanted.undriftOnly && (CAN_MOUNT || !wanted.inPod);
      const [ours, theirs] = await Promise.all([
        attempt(undriftPause(wanted, world.printNamespace), wanted),
        runsKubectl && attempt([kubectl, "get"], caseIn(world)),
      ]);
      const same = ({ outcome, printed }, expected) =>
        assert.deepEqual(outcome, outcomeOf(expected), `${JSON.stringify(outcome)} after: ${printed}`);
      if (theirs) same(theirs, "kubectl" in wanted ? wanted.kubectl : wanted);
      same(ours, wanted);
      if (!wanted.user) assert.match(ours.printed, wanted.refusal);
    });
  }
});

/** `pause` insists on -n. Where a case is about the namespace, that is the one which the clients would default to. */
function undriftPause({ namespace, args = [] }, printNamespace) {
  const pause = [process.execPath, join(PROJECT_ROOT, "dist/cli.js"), "pause"];
  if (!namespace) return [...pause, "--namespace=default"];
  const print = `"$1" '${printNamespace}' ${args.join(" ")}`;
  return ["sh", "-c", `exec "$@" --namespace="$(${print})"`, "-", ...pause];
}

function outcomeOf(fields) {
  if (!fields?.user) return null;
  const { user, as, via, namespace = "default" } = fields;
  return { user, as, via, namespace };
}

function folderWith(files) {
  const folder = temporaryDirectory("home");
  for (const [path, content] of Object.entries(files)) {
    const bytes = typeof content === "string" || Buffer.isBuffer(content) ? content : stringify(content);
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes, { mode: 0o700 });
  }
  return folder;
}
