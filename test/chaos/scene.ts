import { Rollouts } from "./rollouts";
import { Triggers } from "./triggers";
import { keyOf, whyOldConfig } from "./truth";
import type { Look } from "./witness";
import { World } from "./world";

/** They tell of the last minute, in which the run was indeed such a client. */
const ABOUT_THE_RUN = ["HotLoop", "FieldFight"];
const OLD_PODS = ["PodsPredateConfig", "StampDiffers", "NoBaselines"];

/** One round's objects for all four features, and what their user does with them. */
export class Scene {
  readonly world: World;
  readonly rollouts: Rollouts;
  readonly triggers: Triggers;
  /** The findings that the user has acted on. */
  readonly #answered = new Set<string>();

  constructor(
    readonly lab,
    readonly namespaces,
    webhooks: string,
    readonly dice,
  ) {
    this.world = new World(lab.kube, namespaces, dice);
    this.rollouts = new Rollouts(lab, namespaces.buses, dice);
    this.triggers = new Triggers(lab.kube, namespaces.hooks, webhooks, dice);
  }

  get claims() {
    return [this.world, this.rollouts, this.triggers].flatMap(({ claims }) => claims);
  }

  isExpected(finding) {
    return ABOUT_THE_RUN.includes(finding.reason) || this.world.isRefusal(finding);
  }

  /** Gives the agent work. */
  async edit() {
    await this.world.editSource();
    void this.triggers.post();
    if (this.dice.below(4) === 0) await this.rollouts.edit();
  }

  /** The ledger was lost, or went back in time. */
  async forgetLedger() {
    this.world.baselinesLost = true;
    await this.triggers.forgetAccepted();
  }

  async mend() {
    await this.world.mend();
    await this.triggers.mend();
    this.rollouts.wakeOperator();
  }

  /**
   * With no baseline the agent restarts nothing, and asks. The user restarts pods that are old, and accepts
   * those that are not. Where no baseline was lost, the question is a false problem and gets no answer.
   */
  async answerQuestions({ findings, facts }: Look) {
    if (!this.world.baselinesLost) return;
    for (const { id, since, object } of findings.filter(({ reason }) => OLD_PODS.includes(reason))) {
      const owner = facts.objects.get(keyOf(object));
      if (this.#answered.has(`${id} ${since}`)) continue;
      this.#answered.add(`${id} ${since}`);
      const patch = whyOldConfig(owner, facts) ? restartOf(owner) : stamp("undrift.dev/pods-accepted-at");
      this.world.noteOwnWrite(await this.lab.kube.patch(owner, patch));
    }
  }

  async remove() {
    await Promise.all([this.world, this.rollouts, this.triggers].map((part) => part.remove()));
  }
}

function restartOf({ kind }) {
  if (kind === "NatsCluster") return stamp("undrift.dev/rollout-restart");
  return { spec: { template: stamp("kubectl.kubernetes.io/restartedAt") } };
}

function stamp(key: string) {
  return { metadata: { annotations: { [key]: new Date().toISOString() } } };
}
