import assert from "node:assert/strict";
import { join } from "node:path";
import { Sandbox, SandboxUnavailable, WORKER_FILE } from "../../../shared/features/trigger/sandbox/sandbox";
import { buildOnce } from "../../lab/build";
import { PROJECT_ROOT } from "../../lab/paths";

const WORKER = join(PROJECT_ROOT, "dist", WORKER_FILE);
const PAYLOAD =
  '{"body":{"word":"hunter2","n":10,"list":[],"grid":[[1],[2.5]],"id":9007199254740993,"text":"é\\"\\n\\u0000"}}';
const jq = (source) => ({ language: "jq", source });
const lua = (source) => ({ language: "lua", source });

describe("the sandbox", () => {
  // The limit of time has a test of its own, and must not be what ends the others.
  const sandbox = new Sandbox(WORKER, 30_000);
  const transform = (script) => sandbox.transform(script, PAYLOAD);
  before(buildOnce);
  after(() => sandbox.close());

  it("takes jq's first output, even of an endless stream", async () => {
    assert.equal(
      await transform(jq("def twice: . * 2; {n: (.body.n | twice)}, repeat(1) # note")),
      '{"n":20}',
    );
  });

  it("passes a payload through either language unchanged", async () => {
    for (const script of [jq("."), lua("return event")]) {
      const output = await transform(script);
      assert.deepEqual(JSON.parse(output), JSON.parse(PAYLOAD));
      assert.match(output, /9007199254740993/);
    }
  });

  it("gives Lua's empty tables and halves as Argo does", async () => {
    const script =
      "return {a = {}, b = setmetatable({}, {__is_array = true}), c = event.body.n / 2, d = table.getn({unpack({1, 2})})}";
    assert.equal(await transform(lua(script)), '{"a":{},"b":[],"c":5,"d":2}');
  });

  it("passes a filter only on exactly true", async () => {
    const answers = await Promise.all(
      ["return event.body.n == 10", "return 1", "local a"].map((source) =>
        sandbox.test(lua(source), PAYLOAD),
      ),
    );
    assert.deepEqual(answers, [true, false, false]);
  });

  it("refuses a result that is not an object", async () => {
    for (const script of [jq(".body.n"), jq("empty"), lua("return {1}")])
      await assert.rejects(transform(script), /not an object/);
  });

  it("names a syntax error, and runs nothing to find it", async () => {
    await assert.rejects(sandbox.check(jq(".a | nope")), { message: "nope/0 is not defined" });
    await assert.rejects(sandbox.check(lua("\nreturn )")), /line 2: unexpected symbol/);
    for (const script of [jq("error"), lua("while true do end")]) await sandbox.check(script);
  });

  it("keeps the payload out of a runtime error's message", async () => {
    await assert.rejects(transform(jq(".body.word + 1")), {
      message: "jq raised an error",
      detail: /hunter2/,
    });
    await assert.rejects(transform(lua("\nerror(event.body.word)")), {
      message: "Lua raised an error on line 2",
      detail: /hunter2/,
    });
  });

  it("exposes no environment, files or loaders, and keeps nothing between events", async () => {
    const script =
      "return {found = os or io or debug or load or loadstring or dofile or loadfile or require or package or kept}";
    await sandbox.test(lua("kept = 1; string.kept = 1"), PAYLOAD);
    assert.equal(await transform(lua(script)), "{}");
    assert.equal(JSON.parse(await transform(jq("env"))).PATH, "/");
  });

  it("refuses a huge result, and too much memory, and then goes on", async () => {
    await assert.rejects(transform(jq('{a: ("x" * 2000000)}')), /larger than 1 MiB/);
    await assert.rejects(transform(lua('return {a = string.rep("x", 2e6)}')), /larger than 1 MiB/);
    await assert.rejects(transform(jq('{a: ("x" * 100000000 | length)}')), /more than 32 MiB/);
    await assert.rejects(transform(lua('return {a = #string.rep("x", 1e8)}')), /more than 32 MiB/);
    assert.equal(await transform(jq("{}")), "{}");
  });

  it("kills an endless script, and runs the next", async () => {
    const hasty = new Sandbox(WORKER, 250);
    try {
      await assert.rejects(
        hasty.test(lua("while true do pcall(function() while true do end end) end"), "{}"),
        /more than 250 ms/,
      );
      const charged = [];
      await assert.rejects(
        hasty.transform(jq("until(false; .)"), "{}", (ms) => charged.push(ms)),
        /more than 250 ms/,
      );
      assert.deepEqual(charged, [250]);
      assert.equal(await hasty.test(lua("return true"), "{}"), true);
    } finally {
      hasty.close();
    }
  });

  const unavailable = (pattern) => (error) =>
    error instanceof SandboxUnavailable && pattern.test(error.message);

  it("says so when its worker is not there", () =>
    assert.rejects(
      new Sandbox(`${WORKER}.absent`, 250).check(jq(".")),
      unavailable(/need script-worker\.js/),
    ));

  it("does not take a worker that loads slowly for a missing one", () => {
    const loading = new URL("data:text/javascript,setInterval(() => {}, 1000)");
    return assert.rejects(
      new Sandbox(loading, 250, 100).check(jq(".")),
      unavailable(/still loading after 0\.1 s/),
    );
  });
});
