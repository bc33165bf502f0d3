import assert from "node:assert/strict";
import { accountUses, rateLens } from "../../../extension/rates/lens";
import { RateSampler } from "../../../extension/rates/sampler";
import { parseManifests } from "../../../shared/manifests/parse/parse";
import { sortRows } from "../../../shared/util/table";
import { consistently, until } from "../../lab/wait";
import { apiServer, useBalancer } from "./balancer";

const TIMING = { secondScrapeMs: 10, scrapeIntervalMs: 10, listIntervalMs: 10 };
const BRIEFLY = { during: 200 };

describe("the editor's scrapes of the metrics", () => {
  const balancer = useBalancer();
  let sampler;
  afterEach(() => sampler.close());

  async function sample(setting) {
    const { cluster, paths } = await balancer(setting);
    let visible = { view: false, workloads: [] };
    sampler = new RateSampler(
      cluster,
      () => visible,
      () => {},
      TIMING,
    );
    const show = (shown) => {
      visible = { view: false, workloads: [], ...shown };
      sampler.refresh();
    };
    return { show, paths, scrapes: () => paths.filter((path) => path === "/metrics").length };
  }

  it("are taken only while the view or a counted workload is on the screen", async () => {
    const schemas = ["undrift.reads.ops.a.b", "undrift.writes.ops.a.b"];
    const { show, paths, scrapes } = await sample({ servers: [apiServer(1, 10)], leases: [0], schemas });
    show({});
    await consistently(() => paths.length === 0, BRIEFLY);
    show({ workloads: [{ namespace: "ops", name: "uncounted" }] });
    await until(() => sampler.measurement.counted.length);
    await consistently(() => scrapes() === 0, BRIEFLY);

    for (const shown of [{ view: true }, { workloads: [{ namespace: "ops", name: "a.b" }] }]) {
      show(shown);
      await until(() => sampler.measurement.rates);
      show({});
      await until(() => !sampler.measurement.rates);
      const sent = paths.length;
      await consistently(() => paths.length === sent, BRIEFLY);
    }
  });

  it("stop at a refusal, until a person asks again", async () => {
    const { show, scrapes } = await sample({});
    show({ view: true });
    assert.match(await until(() => sampler.measurement.problem), /get on the non-resource URL \/metrics/);
    show({ view: true });
    await consistently(() => scrapes() === 1, BRIEFLY);
    sampler.retry();
    await until(() => scrapes() === 2);
  });
});

describe("the rate on a workload's manifest", () => {
  const account = (namespace, name) => ({ namespace, name, perSecond: 13.4999, writesPerSecond: 3.7 });
  const accounts = [
    account("ops", "operator"),
    account("ops", "default"),
    account("a", "twin"),
    account("b", "twin"),
  ];
  const titleOn = (metadata, podSpec, servers = { read: 1, running: 1 }) => {
    const text = `apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, ${metadata}}\nspec: {template: {spec: {${podSpec}}}}`;
    const [use] = accountUses(parseManifests(text).manifests);
    return rateLens(use, { counted: accounts, rates: { seconds: 60, servers, accounts } })?.title;
  };
  const RATE = "13.5 requests/s, 3.7 of them writes";

  it("is that of its ServiceAccount", () => {
    assert.equal(titleOn("namespace: ops", "serviceAccountName: operator"), RATE);
    assert.equal(titleOn("namespace: ops", ""), RATE);
    assert.equal(titleOn("namespace: shop", "serviceAccountName: operator"), undefined);
  });

  it("says when the account is a guess, and makes none between accounts of the same name", () => {
    assert.equal(titleOn("", "serviceAccountName: operator"), `Probably ops/operator: ${RATE}`);
    assert.equal(titleOn("", "serviceAccountName: twin"), undefined);
    assert.equal(titleOn("", ""), undefined);
  });

  it("says when some API servers were not read", () => {
    assert.equal(
      titleOn("namespace: ops", "", { read: 1, running: 3 }),
      `${RATE} (from only 1 of 3 API servers)`,
    );
  });
});

describe("a table of rates", () => {
  it("sorts numbers by size and names as people do, with unknown cells last", () => {
    const rows = [
      ["web-10", 9],
      ["web-9", null],
      ["api", 10],
    ];
    const names = (column, descending) => sortRows(rows, { column, descending }).map(([name]) => name);
    assert.deepEqual(names(0, false), ["api", "web-9", "web-10"]);
    assert.deepEqual(names(1, true), ["api", "web-10", "web-9"]);
    assert.deepEqual(names(1, false), ["web-10", "api", "web-9"]);
  });
});
