import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { findBinaries, findKubectl } from "../../lab/binaries";
import { LOOPBACK, listen } from "../../lab/ports";
import { temporaryDirectory } from "../../lab/processes";
import { findProgram, SetupError } from "../../lab/programs";
import { folderOf } from "../../lab/tools";

const ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;
const ETCD = `etcd-v3.6.5-linux-${ARCHITECTURE}`;
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const printing = (text) => `#!/bin/sh\necho ${text}\n`;
const output = (program) => execFileSync(program, { encoding: "utf8" }).trim();
const pathOf = (name, release = "v1.34.3") => `/k8s/${release}/bin/linux/${ARCHITECTURE}/${name}`;

describe("the lab on a machine with no conda", function () {
  this.timeout(60_000);
  const environment = process.env;
  let files;
  let requests;
  let server;
  let bin;

  /** Lays the files out as the two projects publish them. */
  function publish() {
    const folder = folderOf({ [`${ETCD}/etcd`]: printing("etcd"), [`${ETCD}/etcdctl`]: "" });
    const archive = execFileSync("tar", ["--mode=755", "-czf", "-", "-C", folder, ETCD]);
    files = {
      [`/etcd/v3.6.5/${ETCD}.tar.gz`]: archive,
      "/etcd/v3.6.5/SHA256SUMS": `${sha256("")}  etcd-v3.6.5-darwin-amd64.zip\n${sha256(archive)}  ${ETCD}.tar.gz\n`,
      "/k8s/stable-1.30.txt": "v1.30.14",
    };
    for (const release of ["v1.34.3", "v1.30.14"]) {
      for (const name of ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"]) {
        files[pathOf(name, release)] = printing(`${name} ${release}`);
        files[`${pathOf(name, release)}.sha256`] = sha256(files[pathOf(name, release)]);
      }
    }
  }

  beforeEach(async () => {
    publish();
    requests = 0;
    server = createServer(({ url }, reply) => {
      requests++;
      if (!url.startsWith("/cdn")) return reply.writeHead(302, { location: `/cdn${url}` }).end();
      const file = files[url.replace("/cdn", "")];
      if (typeof file === "function") file(reply);
      else reply.writeHead(file === undefined ? 404 : 200).end(file);
    });
    const site = `http://${LOOPBACK}:${await listen(server)}`;
    bin = temporaryDirectory("bin");
    for (const name of ["tar", "gzip"]) symlinkSync(findProgram(name), join(bin, name));
    process.env = {
      PATH: bin,
      XDG_CACHE_HOME: temporaryDirectory("cache"),
      UNDRIFT_LAB_KUBERNETES_URL: `${site}/k8s`,
      UNDRIFT_LAB_ETCD_URL: `${site}/etcd`,
    };
  });
  afterEach(() => {
    process.env = environment;
    server.close().closeAllConnections();
  });

  it("downloads each program once, even if two labs start together", async () => {
    const [found] = await Promise.all([findBinaries(), findBinaries()]);
    assert.deepEqual(
      [found.apiServer, found.controllerManager, found.scheduler, found.etcd, await findKubectl()].map(
        output,
      ),
      [
        "kube-apiserver v1.34.3",
        "kube-controller-manager v1.34.3",
        "kube-scheduler v1.34.3",
        "etcd",
        "kubectl v1.34.3",
      ],
    );
    requests = 0;
    assert.deepEqual([await findBinaries(), requests], [found, 0]);
  });

  it("matches the controllers to the user's own API server", async () => {
    writeFileSync(join(bin, "kube-apiserver"), printing("Kubernetes v1.30.2"), { mode: 0o755 });
    assert.equal(output((await findBinaries()).scheduler), "kube-scheduler v1.30.14");
  });

  const faults = {
    "a damaged program": [
      pathOf("kube-scheduler"),
      "other",
      /kube-scheduler does not match its published checksum/,
    ],
    "a damaged archive": [`/etcd/v3.6.5/${ETCD}.tar.gz`, "other", /tar\.gz does not match/],
    "a missing checksum": [`${pathOf("kube-scheduler")}.sha256`, undefined, /sha256 answered 404/],
    "an unlisted archive": ["/etcd/v3.6.5/SHA256SUMS", "", /no checksum is published/],
    "a broken connection": [
      pathOf("kube-scheduler"),
      (reply) => reply.writeHead(200).write("#!/bin", () => reply.destroy()),
      /could not download kube-scheduler/,
    ],
  };
  for (const [fault, [path, content, message]] of Object.entries(faults)) {
    it(`keeps nothing of ${fault}, and says what else would do`, async () => {
      const good = files[path];
      files[path] = content;
      const error = await findBinaries().catch((thrown) => thrown);
      assert.ok(error instanceof SetupError);
      assert.match(error.message, message);
      assert.match(error.message, /micromamba.*KUBEBUILDER_ASSETS/);
      const kept = readdirSync(process.env.XDG_CACHE_HOME, { recursive: true }).join("\n");
      assert.doesNotMatch(kept, path.startsWith("/etcd") ? /v3\.6\.5\/./ : /kube-scheduler/);

      files[path] = good;
      assert.equal(output((await findBinaries()).etcd), "etcd");
    });
  }
});
