import assert from "node:assert/strict";
import { assertNothingTold, assertWritesWithin } from "./checks";
import type { Scene } from "./scene";
import { type Claim, keyOf, whyFalse } from "./truth";
import { describeFinding, type Look, unexpectedProblems } from "./witness";
import { VALUE_PREFIX } from "./world";

export const CONVERGE = { timeout: 180_000 };

/** The agent has not yet said what it makes of the object. */
const UNDECIDED = ["Loading", "StoringBaseline"];

/** Ends a round. It waits for conditions alone, so only a round in which the agent lies takes the witness's 30 s. */
export async function verify({ lab, scene, faults, observer, mark, restMs }) {
  const { world } = scene;
  const { agent } = faults;
  const waitFor = (check, looks?) =>
    observer.until(
      (look) => {
        faults.supervise();
        return check(look);
      },
      { ...CONVERGE, looks },
    );
  // Mending what is broken would make a false "in sync" true before the witness could call it a lie.
  await waitFor((look) => assertNoFalseInSync(scene, look), 3);
  await scene.mend();
  await waitFor(() => scene.triggers.deliver());

  observer.quiet = true;
  const assertCurrent = async (look) => {
    await scene.answerQuestions(look);
    assertAllInSync(scene, look);
    assert.deepEqual(unexpectedProblems(look).map(describeFinding), []);
    await world.assertMirrorsRight();
    await world.assertNoRestartLost();
    assert.equal((await agent.probe("/readyz")).status, 200);
  };
  await waitFor(assertCurrent);
  await lab.audit.quiet(agent, { ...CONVERGE, during: restMs });
  // An agent that has crashed is quiet too, and a late write may have undone what was right.
  assert.ok(agent.running, "the agent has stopped");
  await world.assertMirrorsRight();
  await world.assertNoRestartLost();
  await waitFor(assertCurrent);
  observer.quiet = false;

  await world.assertNoRestartDoubled();
  await assertNothingForeignTouched(scene, agent, mark);
  await assertNoValueLeft(scene, faults);
}

export function assertAllInSync(scene: Scene, look: Look) {
  for (const claim of scene.claims) {
    const finding = findingFor(claim, look);
    const why = whyFalse(claim, look.facts);
    assert.ok(
      finding.state === "in-sync" && !why,
      `The agent shows ${describeFinding(finding)}, and ${why ?? "all is right"}.`,
    );
  }
}

function assertNoFalseInSync(scene: Scene, look: Look) {
  for (const claim of scene.claims.filter(({ object }) => look.facts.objects.has(keyOf(object)))) {
    const finding = findingFor(claim, look);
    const isOpen =
      finding.state === "in-sync" ? whyFalse(claim, look.facts) : UNDECIDED.includes(finding.reason);
    assert.ok(!isOpen, `The agent still shows ${describeFinding(finding)}.`);
  }
}

/** The one that is not `in-sync`, if there are several. */
function findingFor({ feature, object }: Claim, { findings }: Look) {
  const own = findings.filter((one) => one.feature === feature && keyOf(one.object) === keyOf(object));
  assert.ok(own.length > 0, `${keyOf(object)} has no finding from ${feature}.`);
  return own.find(({ state }) => state !== "in-sync") ?? own[0];
}

async function assertNothingForeignTouched({ world, namespaces }: Scene, agent, mark) {
  await world.assertNothingForeignTouched();
  const { home, mirrored, buses, hooks } = namespaces;
  const writes = (await mark.writes(agent)).filter(({ resource }) => resource !== "events");
  assertWritesWithin(writes, {
    secrets: [...mirrored, agent.namespace],
    configmaps: [...mirrored, hooks],
    deployments: [home, mirrored[0]],
    "pods/eviction": [buses],
    "eventsources/status": [hooks],
    "sensors/status": [hooks],
  });
}

async function assertNoValueLeft({ lab, world }: Scene, { agent, twin }) {
  await world.assertNoCopyWithoutLeave();
  const events = JSON.stringify(await lab.kube.list("Event"));
  const said = [agent, twin].flatMap(({ logs, messages }) => [...logs, ...messages.splice(0)]);
  const texts = [...said, events, await agent.metrics()];
  assertNothingTold(texts, VALUE_PREFIX, world.digests);
  for (const text of texts) assert.doesNotMatch(text, /InternalError"|^\s+at .*agent\.js/);
  for (const { logs } of [agent, twin]) logs.length = 0;
}
