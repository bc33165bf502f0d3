import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Credentials } from "../../../shared/kube/login/credentials";
import { temporaryDirectory } from "../../lab/processes";
import { until } from "../../lab/wait";

const answer = (status) => `console.log(JSON.stringify({ status: ${status} }))`;
const TOKEN = answer('{ token: "t" }');

describe("an exec plugin", function () {
  this.timeout(60_000);
  let directory;
  beforeEach(() => {
    directory = temporaryDirectory("logins");
  });

  const file = (name) => join(directory, name);
  const log = () => (existsSync(file("log")) ? readFileSync(file("log"), "utf8").trim().split("\n") : []);
  const afterRelease = (script) =>
    `const wait = setInterval(() => { if (fs.existsSync(${JSON.stringify(file("go"))})) { clearInterval(wait); ${script} } }, 10)`;
  const release = () => writeFileSync(file("go"), "");
  const tokenOf = async (credentials) => (await credentials.login()).headers.authorization;

  /** No request is sent, so nothing listens at the server's address. */
  function write(name, script, fields = {}) {
    const logged = `const note = (what) => fs.appendFileSync(${JSON.stringify(file("log"))}, "${name} " + what + "\\n");
      process.on("exit", () => note("ends")).on("SIGTERM", () => process.exit(1)); note("starts"); ${script}`;
    const config = {
      "current-context": name,
      contexts: [{ name, context: { cluster: name, user: name } }],
      clusters: [{ name, cluster: { server: "https://127.0.0.1:1" } }],
      users: [{ name, user: { exec: { command: process.execPath, args: ["-e", logged], ...fields } } }],
    };
    writeFileSync(file(name), JSON.stringify(config));
    return file(name);
  }
  const overseen = (kubeconfig, oversight = {}) =>
    new Credentials({ kubeconfig, supervisor: { allows: () => true, ...oversight } });

  it("waits for that of another context, but holds up no login that is already done", async () => {
    const done = overseen(write("done", TOKEN));
    await done.login();
    const logins = [write("a", afterRelease(TOKEN)), write("b", TOKEN)].map((path) => overseen(path).login());
    await until(() => log().includes("a starts"));
    await done.login();
    release();
    await Promise.all(logins);
    assert.deepEqual(log().slice(2), ["a starts", "a ends", "b starts", "b ends"]);
  });

  it("is ended by a disconnect before the reconnect's starts", async () => {
    const closing = new AbortController();
    const kubeconfig = write("a", afterRelease(TOKEN));
    const first = overseen(kubeconfig, { closed: closing.signal }).login();
    const queued = overseen(write("queued", TOKEN), { closed: closing.signal }).login();
    await until(() => log().length > 0);
    closing.abort();
    const second = overseen(kubeconfig).login();
    await Promise.all([assert.rejects(first, /cancelled/), assert.rejects(queued)]);
    release();
    await second;
    assert.deepEqual(log(), ["a starts", "a ends", "a starts", "a ends"]);
  });

  it("is done when it has answered and ended, though a browser that it opened holds its stderr", async () => {
    const browser = JSON.stringify(
      `${afterRelease("")}; setTimeout(() => { fs.appendFileSync(${JSON.stringify(file("log"))}, "browser gave up"); process.exit() }, 20_000).unref()`,
    );
    const open = `child_process.spawn(process.execPath, ["-e", ${browser}], { stdio: ["ignore", 2, 2] }).unref()`;
    const token = await tokenOf(overseen(write("a", `${open}; ${TOKEN}`)));
    release();
    assert.deepEqual([token, log()], ["Bearer t", ["a starts", "a ends"]]);
  });

  it("stops after a failure, with those that waited behind it, until a person reconnects", async () => {
    const failing = overseen(write("a", 'console.error("denied"); process.exit(1)'));
    const other = write("b", TOKEN);
    await Promise.all([
      assert.rejects(failing.login(), /cannot log in to a: denied$/),
      assert.rejects(overseen(other).login(), /the login before it failed/),
    ]);
    failing.forget();
    await assert.rejects(failing.login(), /denied\. Reconnect to try again/);
    assert.deepEqual(log(), ["a starts", "a ends"]);
    assert.equal(await tokenOf(overseen(other)), "Bearer t");
  });

  it("is run again only when its credential has expired or was refused", async () => {
    const lasting = overseen(write("a", answer("{ token: String(process.pid) }")));
    const expired = overseen(
      write("b", answer('{ token: String(process.pid), expirationTimestamp: "2000-01-01T00:00:00Z" }')),
    );
    const [first, old] = [await tokenOf(lasting), await tokenOf(expired)];
    await until(async () => (await tokenOf(expired)) !== old);
    assert.equal(await tokenOf(lasting), first);
    lasting.forget();
    assert.notEqual(await tokenOf(lasting), first);
  });

  it("is not run unasked if the kubeconfig has changed it by the time of a 401", async () => {
    const kubeconfig = write("a", TOKEN);
    const allows = (config) => !config.getCurrentUser().exec.args[1].includes("changed");
    const credentials = overseen(kubeconfig, { allows });
    await credentials.login();
    write("a", `note("changed"); ${TOKEN}`);
    credentials.forget();
    await assert.rejects(credentials.login(), /its login in the kubeconfig has changed/);
    assert.deepEqual(log(), ["a starts", "a ends"]);
  });

  it("is told its API version and, if it asks, the cluster", async () => {
    const fields = { apiVersion: "client.authentication.k8s.io/v1beta1", provideClusterInfo: true };
    const token = await tokenOf(
      overseen(write("a", answer("{ token: process.env.KUBERNETES_EXEC_INFO }"), fields)),
    );
    const { apiVersion, spec } = JSON.parse(token.replace("Bearer ", ""));
    assert.deepEqual([apiVersion, spec.cluster.server], [fields.apiVersion, "https://127.0.0.1:1"]);
  });

  it("names what is wrong with it, and never quotes its output", async () => {
    const why = (...plugin) =>
      overseen(write("a", ...plugin))
        .login()
        .catch(({ message }) => message);
    assert.match(await why('console.log("hunter2")'), /^(?!.*hunter2).*printed no ExecCredential/);
    assert.match(await why("", { args: "--now" }), /lists as args and env/);
    assert.equal(
      await why("", { command: "./bin/login", installHint: "Run make." }),
      `cannot log in to a: ${file("bin/login")} was not found. Run make.`,
    );
  });
});
