import assert from "node:assert/strict";
import { configMap, eventually, useLab, WITH_EVENTS } from "../../lab";
import { reflecting } from "../reflect/objects";

describe("Events on problems", () => {
  const lab = useLab();

  it("are not sent to a namespace that is being deleted", async () => {
    const namespace = await lab.namespace("doomed");
    const agent = await lab.startAgent({ flags: ["--features=reflect", ...WITH_EVENTS] });
    const start = await lab.audit.mark();
    const annotations = reflecting(`${namespace}/missing`);
    const mirrors = await lab.kube.apply(
      Array.from({ length: 30 }, (_, index) => configMap(`${namespace}/m${index}`, {}, { annotations })),
    );
    const events = { resource: "events", namespace };
    await eventually(async () => assert.equal((await start.writes(agent, events)).length, 30));

    const mark = await lab.audit.quiet(agent);
    await lab.kube.delete(`Namespace ${namespace}`);
    await eventually(
      () =>
        assert.deepEqual(
          mirrors.flatMap((mirror) => agent.findingsOn(mirror)),
          [],
        ),
      {
        timeout: 60_000,
      },
    );
    await lab.audit.quiet(agent);
    assert.deepEqual(await mark.writes(agent, events), []);
  });
});
