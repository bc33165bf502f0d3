import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BorrowedCredentials } from "../../../agent/local/parent";
import { LocalAgent } from "../../../shared/client/stream/routes/local-agent";
import { Emitter } from "../../../shared/util/emitter";
import { writeKubeconfig } from "../../lab/kubeconfig";

describe("the local agent", () => {
  const server = "https://prod.invalid/";
  let folder;
  before(() => {
    folder = mkdtempSync(join(tmpdir(), "undrift-observer-"));
  });
  after(() => rmSync(folder, { recursive: true }));

  async function failureOf(script, credentials = {}) {
    const program = join(folder, "agent.js");
    writeFileSync(program, script);
    const client = { ask: async () => ({ status: { allowed: true } }) };
    const observer = new LocalAgent(
      { context: "prod", client, credentials },
      { program, namespaces: [], agentNamespace: "undrift" },
    );
    return observer.dial(new AbortController().signal).then(assert.fail, ({ message }) => message);
  }

  it("is quoted when it stops", async () => {
    const script = 'console.error("undrift: cannot reach the cluster"); process.exit(1)';
    assert.equal(await failureOf(script), "The local agent has stopped: cannot reach the cluster");
  });

  it("gets one new login when the cluster refuses, and is then stopped", async () => {
    const calls = [];
    const credentials = {
      server: new URL(server),
      forget: () => calls.push("forget"),
      login: async () => calls.push("login"),
    };
    const script =
      'const ask = () => process.send({ type: "needs-login" }); process.on("message", ask); ask()';
    assert.match(await failureOf(script, credentials), /did not accept your credentials/);
    assert.deepEqual(calls, ["login", "forget", "login"]);
  });

  function borrow(lentFor) {
    const parent = {
      asked: 0,
      received: new Emitter(),
      send() {
        this.asked++;
        this.received.emit({ type: "login", login: { server: lentFor, headers: { authorization: "lent" } } });
      },
    };
    const kubeconfig = writeKubeconfig(join(folder, "kubeconfig"), { server, ca: "", token: "own" });
    return { parent, credentials: new BorrowedCredentials(parent, { kubeconfig }) };
  }

  it("borrows once for a burst of requests and refusals", async () => {
    const { parent, credentials } = borrow(server);
    await Promise.all([credentials.login(), credentials.login()]);
    credentials.forget();
    assert.deepEqual([(await credentials.login()).headers, parent.asked], [{ authorization: "lent" }, 1]);
  });

  it("does not use a login that was meant for another server", async () => {
    await assert.rejects(borrow("https://staging.invalid/").credentials.login(), /now names another server/);
  });
});
