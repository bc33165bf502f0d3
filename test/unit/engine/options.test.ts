import assert from "node:assert/strict";
import { FlagError } from "../../../agent/engine/flags";
import { createFeatures } from "../../../agent/features";
import { parseOptions } from "../../../agent/options";
import { createLog } from "../../../shared/util/log";

const FEATURES = createFeatures();
const parse = (line: string, env = {}) => parseOptions(FEATURES, line.split(" ").filter(Boolean), env);

describe("the agent's options", () => {
  it("default to every feature, the whole cluster and a stream on loopback", () => {
    const { flags, settings, features } = parse("");
    assert.deepEqual(features, FEATURES);
    assert.deepEqual(
      [settings.ownNamespace, settings.scope, settings.dryRun],
      ["undrift-system", undefined, false],
    );
    assert.deepEqual(
      [flags.listen, flags["status-listen"]],
      [
        { host: undefined, port: 9090 },
        { host: "127.0.0.1", port: 9091 },
      ],
    );
  });

  it("are read as a Go program reads them", () => {
    const { flags, settings } = parse(
      "--namespaces a,b --namespaces=b,c --dry-run=True --listen=[::1]:80 --log-level=WARNING",
    );
    assert.deepEqual(
      [settings.scope, settings.dryRun, flags.listen.host, flags["log-level"]],
      [["a", "b", "c"], true, "::1", "warn"],
    );
  });

  it("prefer a flag to the environment", () => {
    const env = { KUBERNETES_NAMESPACE: "shop", ES_Serilog__MinimumLevel__Default: "Verbose" };
    assert.deepEqual([parse("", env).settings.scope, parse("", env).flags["log-level"]], [["shop"], "debug"]);
    assert.deepEqual(parse("--namespaces=a", env).settings.scope, ["a"]);
  });

  for (const [line, message] of [
    ["--constructor", /unknown flag --constructor/],
    ["dry-run", /unexpected argument "dry-run"/],
    ["--dry-run=maybe", /"maybe" for --dry-run: expected true or false/],
    ["--context --dry-run", /--context needs a value/],
    ["--listen=9090", /--listen: expected HOST:PORT/],
    ["--status-listen=:70000", /--status-listen/],
    ["--namespaces=Shop", /--namespaces/],
    ["--reflect-grace-period=1d", /expected a duration/],
  ]) {
    it(`refuse ${line}`, () =>
      assert.throws(
        () => parse(line),
        (error) => error instanceof FlagError && message.test(error.message),
      ));
  }
});

describe("the log", () => {
  for (const format of ["text", "json"]) {
    it(`keeps hostile text on one inert line, as ${format}`, () => {
      const lines = [];
      const log = createLog("info", format, (line) => lines.push(line));
      log.debug("unseen");
      log.info("seen", { name: 'a"\nlevel=error \u001b[2J\u009b' });
      assert.equal(lines.length, 1);
      assert.match(lines[0], /^[ -~]+\n$/);
    });
  }
});
