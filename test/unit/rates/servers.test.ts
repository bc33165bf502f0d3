import assert from "node:assert/strict";
import { ServerMeter } from "../../../shared/rates/server/meter";
import { describeServers, serverRates } from "../../../shared/rates/server/rates";
import { parseServerSample } from "../../../shared/rates/server/sample";
import { apiServer, useBalancer } from "./balancer";

describe("rates from two samples of a server", () => {
  const reading = (atMs, counters) => {
    const lines = Object.entries(counters).map(
      ([verb, value]) => `apiserver_request_total{code="200",resource="pods",verb="${verb}"} ${value}`,
    );
    return parseServerSample(["process_start_time_seconds 1", ...lines].join("\n"), atMs);
  };
  const between = (earlier, later) => {
    const { perSecond, writesPerSecond } = serverRates(
      [[reading(0, earlier), reading(10_000, later)]],
      1,
      [],
    );
    return [perSecond, writesPerSecond];
  };

  it("take a counter that fell as reset, and one that is new as begun at nothing", () => {
    assert.deepEqual(between({ PUT: 5000 }, { PUT: 30, GET: 10 }), [4, 3]);
  });

  it("do not take reading a pod's log for a write", () => {
    assert.deepEqual(between({ GET: 0 }, { CONNECT: 10, APPLY: 20, POST: 10 }), [4, 3]);
  });
});

describe("rates from several API servers", () => {
  const balancer = useBalancer();
  let meter;
  afterEach(() => meter.close());

  async function meterBehind(servers, leases) {
    meter = new ServerMeter((await balancer({ servers, leases })).cluster);
    assert.equal(await meter.read(), undefined);
    return meter;
  }

  /** Reads again until the time between scrapes outweighs the time that a scrape takes. */
  async function settled(meter, perSecond) {
    for (let reading = 0; reading < 100; reading++) {
      await new Promise((resolve) => setTimeout(resolve, 100));
      const rates = await meter.read();
      if (Math.abs(rates.perSecond / perSecond - 1) < 0.05) return rates;
    }
    assert.fail(`the rate never came near ${perSecond}`);
  }

  it("are summed, and a Lease that was left behind is no server", async () => {
    const meter = await meterBehind([apiServer(1, 100), apiServer(2, 30), apiServer(3, 20)], [0, 5, 9, 900]);
    const rates = await settled(meter, 150);
    assert.equal(describeServers(rates), "all 3 API servers");
    assert.deepEqual(
      rates.requests.map(({ verb, resource }) => [verb, resource]),
      [["update", "deployments.apps/status"]],
    );
    const [{ namespace, name, writesPerSecond }] = rates.accounts;
    assert.deepEqual([namespace, name], ["ops", "a.b"]);
    assert.ok(Math.abs(writesPerSecond - rates.perSecond) < 5);
  });

  it("say so when the address leads to only one of them", async () => {
    const meter = await meterBehind([apiServer(1, 100)], [0, 0, 0]);
    assert.equal(describeServers(await settled(meter, 100)), "only 1 of 3 API servers");
  });

  it("do not claim to be the whole where the number of servers is unknown", async () => {
    const meter = await meterBehind([apiServer(1, 100), apiServer(2, 30)], undefined);
    assert.equal(describeServers(await settled(meter, 130)), "2 API servers, and there may be more");
  });

  it("never compare a restarted server with its former self", async () => {
    const servers = [apiServer(1, 100), apiServer(2, 30)];
    const meter = await meterBehind(servers, [0, 0]);
    servers[1] = apiServer(9, 30);
    assert.equal(describeServers(await meter.read()), "only 1 of 2 API servers");
    assert.equal(describeServers(await settled(meter, 130)), "all 2 API servers");
  });
});
