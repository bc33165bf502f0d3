import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { ClientFactory } from "../../../agent/cli/common/client-factory";
import { Output } from "../../../agent/cli/common/output";
import { parseCommandLine } from "../../../agent/cli/program";
import { eventually } from "../../lab/wait";
import { finding, ref, ScriptedAgent, snapshot, watcher } from "../client/fixtures";
import { undrift } from "./undrift";

describe("undrift check", () => {
  const AUTO = "reloader.stakater.com/auto";
  const VALUES = `# Helm values\npodAnnotations:\n  ${AUTO}: "true"\n`;
  let folder: string;
  beforeEach(() => {
    folder = mkdtempSync(join(tmpdir(), "undrift-check-"));
  });
  afterEach(() => rmSync(folder, { recursive: true }));

  it("lists each annotation line under a folder once, counting from 1", async () => {
    for (const name of ["app", "node_modules"]) {
      mkdirSync(join(folder, name));
      writeFileSync(join(folder, name, "values.yml"), `\uFEFF${VALUES}`, "utf16le");
    }
    writeFileSync(join(folder, "notes.md"), VALUES);
    symlinkSync(folder, join(folder, "app", "loop"), "junction");
    const file = join(folder, "app", "values.yml");

    const { code, stdout } = await undrift("check", folder, file, "--format=json");
    assert.equal(code, 0);
    assert.deepEqual(JSON.parse(stdout), { sites: [{ file, line: 3, key: AUTO }], diagnostics: [] });
  });

  it("says that a template was not checked whole", async () => {
    const template = `kind: Deployment\nmetadata:\n  name: {{ .Release.Name }}\n  annotations:\n    ${AUTO}: "true"\n`;
    writeFileSync(join(folder, "web.yaml"), template);
    assert.match((await undrift("check", folder)).stdout, /^Only single lines were checked in 1 template\./);
  });

  it("reads standard input, and writes SARIF", async () => {
    const real = Object.getOwnPropertyDescriptor(process, "stdin");
    const value = Readable.from([Buffer.from(VALUES.replace("true", "[a](b){0}"))]);
    Object.defineProperty(process, "stdin", { value, configurable: true });
    const { code, stdout } = await undrift("check", "-", "--format=sarif").finally(() =>
      Object.defineProperty(process, "stdin", real),
    );
    const {
      version,
      runs: [
        {
          tool,
          results: [{ ruleId, level, message, locations }],
        },
      ],
    } = JSON.parse(stdout);
    assert.deepEqual(
      [code, version, tool.driver.rules, ruleId, level],
      [0, "2.1.0", [{ id: "NotTrue" }], "NotTrue", "warning"],
    );
    assert.deepEqual(locations, [
      { physicalLocation: { artifactLocation: { uri: "-" }, region: { startLine: 3 } } },
    ]);
    assert.ok(message.text.startsWith('"\\[a\\](b){{0}}"'));
  });

  it("refuses a file past the limit", async () => {
    const file = join(folder, "large.yaml");
    writeFileSync(file, Buffer.alloc(16 * 2 ** 20 + 1, "#"));
    assert.match((await undrift("check", file)).stdout, /larger than 16 MiB.*FileTooLarge/);
  });

  it("exits 1 for a broken document, and still reads the next", async () => {
    const file = join(folder, "a.yaml");
    writeFileSync(file, `apiVersion: v1\nkind: Secret\ndata: a: b\n---\n${VALUES}`);
    const { code, stdout } = await undrift("check", file, "--format=json");
    const { sites, diagnostics } = JSON.parse(stdout);
    assert.deepEqual([code, sites[0].line], [1, 7]);
    assert.deepEqual(Object.keys(diagnostics[0]), ["file", "line", "severity", "code", "message"]);
    assert.match(
      (await undrift("check", file)).stdout,
      /a\.yaml:3: error: .*not valid YAML.*\[InvalidYaml\]\n1 file/,
    );
  });
});

describe("the CLI's reports", () => {
  const HOSTILE = "\u001b[2J\u009b31m\r\n\u202e";
  const findings = [
    finding("Secret shop/db"),
    finding("Secret blog/db", { parent: ref("Secret shop/db") }),
    finding("Deployment shop/web", {
      feature: "reload",
      state: "error",
      summary: HOSTILE,
      related: [ref("ConfigMap shop/settings")],
      watchers: [],
    }),
  ];
  let agent: ScriptedAgent;
  const serve = async (...messages) => {
    agent = await new ScriptedAgent().start(() => messages);
    const { address } = agent;
    return (...args) => undrift(...args, `--agent=${address}`);
  };
  afterEach(() => agent.stop());

  it("list every finding as JSON, worst first, once the agent has loaded", async () => {
    const loaded = { type: "delta", seq: 1, agent: snapshot().agent, findings };
    const cli = await serve(snapshot({ agent: { loaded: false } }), loaded);
    const listed = JSON.parse((await cli("status", "--format=json")).stdout).findings;
    assert.deepEqual(
      listed,
      findings.toReversed().map((each) => ({ ...each, staleWatchers: [] })),
    );
  });

  it("follow the agent with --watch, and say unconfirmed when it is gone", async () => {
    const changed = {
      type: "delta",
      seq: 1,
      findings: [finding("Secret shop/db", { summary: "4 mirrors in sync" })],
    };
    let messages = [snapshot({ findings })];
    agent = await new ScriptedAgent().start(() => messages);
    const { command, input } = parseCommandLine(["status", "--watch", `--agent=${agent.address}`]);
    const clients = new ClientFactory(input.options);
    let printed = "";
    const stream = { write: (text) => (printed += text) };
    const ended = command.run(input, new Output({ stdout: stream, stderr: stream }, "text"), clients);
    try {
      await eventually(() => assert.match(printed, /3 mirrors in sync/));
      messages = [...messages, changed];
      agent.hangUp();
      await eventually(() => assert.match(printed, /4 mirrors in sync/));
      printed = "";
      agent.stop();
      await eventually(() => assert.match(printed, /^unconfirmed +reflect +Secret shop\/db/m));
    } finally {
      clients.close();
    }
    assert.equal(await ended, 1);
  });

  it("say unconfirmed of what depends on a stale watcher", async () => {
    const cli = await serve(snapshot({ findings, watchers: [watcher("secrets", { state: "stale" })] }));
    const { stdout } = await cli("status");
    assert.match(stdout, /^unconfirmed +reflect +Secret shop\/db +5 min +secrets watcher stale$/m);
    assert.doesNotMatch(stdout, /in.sync/);
  });

  it("send no control character to the terminal", async () => {
    const observedWrites = [{ object: ref("Secret a/b"), manager: HOSTILE, recent: 1 }];
    const cli = await serve(snapshot({ findings, rates: { observedWrites } }));
    for (const args of [["status"], ["explain", "deployment/web"], ["rates"], ["status", "--format=json"]]) {
      const { stdout } = await cli(...args);
      assert.match(stdout, /\\u001b\[2J\\u009b/);
      assert.doesNotMatch(stdout.replaceAll("\n", ""), /[\p{Cc}\u202e]/u);
    }
  });

  it("explain an object by its kind in any case, and never guess its namespace", async () => {
    const cli = await serve(snapshot({ findings }));
    assert.match((await cli("explain", "SECRET/db", "-n", "shop")).stdout, /^Secret shop\/db in ws:/);
    assert.match(
      (await cli("explain", "configmap/settings")).stdout,
      /Depending on it\n {2}\[error\] Deployment/,
    );
    assert.equal((await cli("explain", "secret/db")).code, 2);
    const unknown = await cli("explain", "secret/nope", "-n", "shop");
    assert.deepEqual([unknown.code, unknown.stderr.split(".")[0]], [1, "Nothing is known of secret/nope"]);
  });

  it("fail with one line if the agent is gone", async () => {
    const cli = await serve();
    agent.stop();
    const { code, stderr } = await cli("status");
    assert.equal(code, 1);
    assert.match(stderr, /^Cannot reach ws:\/\/127.0.0.1:\d+: connect ECONNREFUSED [\d.:]+\n$/);
  });
});
