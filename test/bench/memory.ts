import { randomBytes } from "node:crypto";
import { deployment, secret } from "../lab";
import { startReloader, startReloaderV2, startUndrift } from "./contender";

export const AUTO = { "reloader.stakater.com/auto": "true" };

async function footprints({ stage, peers, report }, work: string) {
  const starts = [
    () => startUndrift(stage),
    ...(peers.reloader ? [() => startReloader(stage, peers.reloader)] : []),
    ...(peers["reloader-v2"] ? [() => startReloaderV2(stage, peers["reloader-v2"])] : []),
  ];
  for (const start of starts) {
    const contender = await start();
    const { name, peakMb, settledMs, cpuMs } = contender;
    report(work, name, { "peak MB": peakMb, "settled s": settledMs / 1000, "CPU s": cpuMs / 1000 });
    await contender.stop();
  }
}

export function empty(bench) {
  return footprints(bench, "an empty cluster");
}

export async function secrets(bench) {
  await bench.stage.create(10_000, (n) => secret(`home/unrelated-${n}`, { value: randomBytes(20_000) }));
  await footprints(bench, "10,000 Secrets of 20 kB");
}

/** At a tenth of the size and then in full, to show how cost grows. */
export async function large(bench) {
  const { stage } = bench;
  let built = 0;
  for (const namespaces of [100, 1000]) {
    const names = Array.from({ length: namespaces - built }, (_, n) => `team-${built + n}`);
    const secretAt = (n) => secret(`${names[n % names.length]}/secret-${n}`, { value: randomBytes(200) });
    await stage.namespaces(names);
    await stage.create(names.length * 100, secretAt);
    await stage.create(names.length * 5, (n) =>
      deployment(`${names[n % names.length]}/app-${n}`, { annotations: AUTO, mounts: [secretAt(n)] }),
    );
    built = namespaces;
    const [secretCount, workloads] = [100, 5].map((each) => (each * namespaces).toLocaleString("en"));
    await footprints(bench, `${secretCount} Secrets of 200 B, ${workloads} workloads`);
  }
}
