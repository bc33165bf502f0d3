import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mirroringTo, reflecting } from "../cluster/reflect/objects";
import { configMap, dataOf, deployment, encoded, refOf, secret, uniqueName } from "../lab";
import { assertOneRestartEach } from "./checks";

/** Every value starts so, and no line from the agent may hold it. */
export const VALUE_PREFIX = "never-tell-";

/** A pod that starts on a value that ends so turns Ready, and then crashes. */
export const FATAL = "-fatal";

export const AUTO = { "reloader.stakater.com/auto": "true" };
/** Enough that few sources change so often that their restarts are braked. */
const BUSY = [secret, secret, secret, secret, secret, secret, configMap, configMap];
/** Each is edited by one kind of fault alone, so that no later edit hides what that fault has left behind. */
const RESERVED = ["fatal", "ledger", "restore"] as const;
const SOURCES = [...BUSY, ...RESERVED.map(() => secret)];
/** The sources at these places also ask for a mirror whose name is taken. The findings of the others can be in sync. */
const CONTESTED = [0, BUSY.length - 1];

/** One round's sources, mirrors and Deployments, and what must be true of them once the faults have ended. */
export class World {
  /** Whether the agent has had cause to take a change for a baseline, and so to write no stamp. */
  baselinesLost = false;
  /** Each source, with its mirrors, the Deployment that uses it, and every value that it has had. */
  readonly #chains = [];
  readonly #foreign = [];
  /** They ask for a copy from a namespace that the source does not allow. */
  readonly #beggars = [];
  /** It uses every source, and has not asked for restarts. */
  #bystander;
  #watch;
  #restores = 0;

  constructor(
    readonly kube,
    readonly namespaces: { home: string; mirrored: string[]; taken: string },
    readonly dice,
  ) {}

  get deployments() {
    return this.#chains.map(({ workload }) => workload);
  }

  get claims() {
    return this.#chains.flatMap(({ source, mirrors, workload, contested }) => [
      ...[...mirrors, ...(contested ? [] : [source])].map((one) => ({
        feature: "reflect",
        object: refOf(one),
      })),
      { feature: "reload", object: refOf(workload) },
    ]);
  }

  /** Whether the finding is about a copy that must not be made. */
  isRefusal({ object, reason }) {
    const { home, taken } = this.namespaces;
    const chain = this.#chains.find(({ source }) => source.metadata.name === object.name);
    if (!chain?.contested) return false;
    if (reason === "NameTaken") return [home, taken].includes(object.namespace);
    return reason === "NotAllowed" && [home, "default"].includes(object.namespace);
  }

  /** Reloader's hash of each value. It belongs in a stamp, and nowhere else. */
  get digests() {
    return this.#chains.flatMap(({ values }) => values.map(stampOf));
  }

  async create() {
    const { home, mirrored, taken } = this.namespaces;
    for (const [index, build] of SOURCES.entries()) {
      const name = uniqueName("chaos");
      const value = uniqueName(VALUE_PREFIX);
      const contested = CONTESTED.includes(index);
      if (contested) this.#foreign.push(await this.kube.create(build(`${taken}/${name}`, { own: "data" })));
      const targets = contested ? [...mirrored, taken] : mirrored;
      const source = await this.kube.create(
        build(`${home}/${name}`, { value }, { annotations: mirroringTo(...targets) }),
      );
      const annotations = reflecting(`${home}/${name}`);
      if (contested)
        this.#beggars.push(await this.kube.create(build(`default/${name}`, {}, { annotations })));
      const mirrors = mirrored.map((namespace) => `${source.kind} ${namespace}/${name}`);
      this.#chains.push({ source, values: [value], mirrors, contested, versions: [], ownWrites: [] });
    }
  }

  /** Half of them use a source, and half a mirror of one. */
  async deploy() {
    const { home, mirrored } = this.namespaces;
    for (const [index, chain] of this.#chains.entries()) {
      const name = `${index % 2 === 0 ? home : mirrored[0]}/${chain.source.metadata.name}`;
      chain.workload = await this.kube.create(
        deployment(name, { annotations: AUTO, mounts: [chain.source] }),
      );
      chain.versions.push(chain.workload);
    }
    const mounts = this.#chains.map(({ source }) => source);
    this.#bystander = await this.kube.create(deployment(`${home}/${uniqueName("bystander")}`, { mounts }));
    await this.#watchVersions();
  }

  /** Edits the source that is reserved for a fault, or else any other. Gives its mirror and the new value. */
  async editSource(reserved?: (typeof RESERVED)[number], suffix = "") {
    const { source, values, mirrors } = reserved
      ? this.#reserved(reserved)
      : this.#chains[this.dice.below(BUSY.length)];
    const value = uniqueName(VALUE_PREFIX) + suffix;
    values.push(value);
    await this.kube.patch(source, { data: dataFor(source, { value }) });
    return { mirror: mirrors[0], value };
  }

  async mend() {
    if (this.#reserved("fatal").values.at(-1).endsWith(FATAL)) await this.editSource("fatal");
  }

  /** A write to a Deployment that was the user's, and so is no restart by the agent. */
  noteOwnWrite({ metadata }) {
    this.#chains
      .find(({ workload }) => workload.metadata.uid === metadata.uid)
      ?.ownWrites.push(metadata.generation);
  }

  /** Runs a restore of etcd, after which the sources and the Deployments go on from an earlier state. */
  async goBack(restore: () => Promise<void>) {
    await this.assertNoRestartDoubled();
    this.#watch.stop();
    await restore();
    this.#restores++;
    for (const chain of this.#chains) {
      const { value } = dataOf(await this.kube.get(chain.source));
      if (value !== chain.values.at(-1)) chain.values.push(value);
      chain.versions = [];
    }
    await this.#watchVersions();
  }

  /** Only a mirror that no pod uses, since a pod that may have read the damage is rightly restarted. */
  async damageMirror() {
    const { source, mirrors } = this.dice.pick(this.#chains);
    const mirror = mirrors.at(-1);
    if (this.dice.below(2) === 0) return this.kube.delete(mirror);
    await this.kube
      .patch(mirror, { data: dataFor(source, { junk: "x" }) })
      .catch(({ code }) => assert.equal(code, 404));
  }

  async assertMirrorsRight() {
    for (const { mirrors, values } of this.#chains) {
      for (const mirror of mirrors)
        assert.deepEqual(dataOf(await this.kube.get(mirror)), { value: values.at(-1) }, `${mirror} is wrong`);
    }
  }

  /** Judges the stamps. The witness judges the pods, also where a lost baseline rightly leaves no stamp. */
  async assertNoRestartLost() {
    if (this.baselinesLost) return;
    for (const { workload, values } of this.#chains) {
      const expected = values.length > 1 ? [stampOf(values.at(-1))] : [];
      const stamps = stampsOn(await this.kube.get(workload));
      assert.deepEqual(stamps, expected, `a restart of ${workload.metadata.name} was lost`);
    }
  }

  async assertNoRestartDoubled() {
    for (const { workload, values, versions, ownWrites } of this.#chains) {
      const steps = [...versions, await this.kube.get(workload)].map((version) => ({
        generation:
          version.metadata.generation - ownWrites.filter((own) => own <= version.metadata.generation).length,
        edit: Math.max(0, values.map(stampOf).lastIndexOf(stampsOn(version)[0])),
      }));
      assertOneRestartEach(workload.metadata.name, steps, this.#restores);
    }
  }

  async assertNothingForeignTouched() {
    for (const object of this.#foreign)
      assert.deepEqual(
        await this.kube.get(object),
        object,
        `${object.metadata.name} is foreign, and changed`,
      );
    for (const { source, values } of this.#chains) {
      const live = await this.kube.get(source);
      assert.deepEqual(
        [dataOf(live), live.metadata.annotations],
        [{ value: values.at(-1) }, source.metadata.annotations],
      );
    }
    const { generation } = (await this.kube.get(this.#bystander)).metadata;
    assert.equal(generation, this.#bystander.metadata.generation, "a foreign Deployment was changed");
  }

  async assertNoCopyWithoutLeave() {
    for (const beggar of this.#beggars)
      assert.deepEqual(
        dataOf(await this.kube.get(beggar)),
        {},
        "a namespace got data that it is not allowed",
      );
  }

  async remove() {
    this.#watch.stop();
    const sources = this.#chains.map(({ source }) => source);
    for (const object of [
      ...this.deployments,
      this.#bystander,
      ...sources,
      ...this.#foreign,
      ...this.#beggars,
    ])
      await this.kube.delete(object);
  }

  #reserved(name: (typeof RESERVED)[number]) {
    return this.#chains[BUSY.length + RESERVED.indexOf(name)];
  }

  async #watchVersions() {
    this.#watch = await this.kube.watch("Deployment", {}, (_type, version) =>
      this.#chains
        .find(({ workload }) => workload.metadata.uid === version.metadata.uid)
        ?.versions.push(version),
    );
  }
}

function stampOf(value: string) {
  return createHash("sha1").update(`value=${value}`).digest("hex");
}

function stampsOn({ spec }) {
  return (spec.template.spec.containers[0].env ?? []).map(({ value }) => value);
}

function dataFor({ kind }, data) {
  return kind === "Secret" ? encoded(data) : data;
}
