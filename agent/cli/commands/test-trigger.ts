import { join } from "node:path";
import { Argument, Option } from "commander";
import { createSandbox } from "../../../shared/client/script-diagnostics";
import { ServerDryRun } from "../../../shared/client/trigger-dry-run";
import { checkSources } from "../../../shared/client/trigger-sources";
import { describeDryRun, dryRunTrigger } from "../../../shared/features/trigger/firing/dry-run";
import { parseSample, sampleFor } from "../../../shared/features/trigger/firing/sample";
import { isOfType, SENSOR } from "../../../shared/features/trigger/spec/kinds";
import { readSensor } from "../../../shared/features/trigger/spec/sensor";
import { declarationsIn } from "../../../shared/manifests/lint/declarations";
import type { Manifest } from "../../../shared/manifests/parse/manifest";
import { parseManifests } from "../../../shared/manifests/parse/parse";
import { listOf, messageOf } from "../../../shared/util/text";
import type { Subcommand } from "../common/command";
import { CommandLineError } from "../common/command-line-error";
import { readText } from "../common/manifest-files";
import { type CommonOptions, formatOption, KUBECONFIG_OPTIONS, namespaceOption } from "../common/options";
import { EXIT } from "../common/output";
import { PACKAGE_ROOT } from "../common/package-root";

interface TestTriggerOptions extends CommonOptions {
  sensor?: string;
  sample?: string;
  offline?: boolean;
}

export const testTrigger: Subcommand<TestTriggerOptions, [file: string]> = {
  name: "test-trigger",
  summary: "Show what a Sensor would do with sample events, and change nothing",
  arguments: [new Argument("<FILE>", "a file that holds a Sensor")],
  options: [
    new Option(
      "--sample <FILE>",
      "A payload for each dependency, as JSON. Without it, one to fill in is printed",
    ),
    new Option("--sensor <NAME>", "Which Sensor, if the file has several"),
    new Option("--offline", "Do not have the API server check the writes in a dry run"),
    namespaceOption("The Sensor's namespace, if the file gives none"),
    formatOption(),
    ...KUBECONFIG_OPTIONS,
  ],
  examples: ["test-trigger sensor.yaml", "test-trigger sensor.yaml --sample=sample.json -n shop"],

  async run({ args: [file], options }, output, clients) {
    const { manifests } = parseManifests(await readFile(file));
    const manifest = chooseSensor(manifests, file, options.sensor);
    const { spec, lints } = readSensor(manifest.value);
    if (!spec) {
      throw new Error(
        `The Sensor would not run: ${lints.find(({ severity }) => severity === "error")?.message}`,
      );
    }
    if (options.sample === undefined) {
      const sample = sampleFor(spec);
      output.result(sample, JSON.stringify(sample, null, 2).split("\n"));
      output.note("Save this sample, fill it in, and pass it with --sample.");
      return EXIT.ok;
    }

    const sample = parseSample(await readFile(options.sample));
    const cluster = options.offline ? undefined : clients.cluster;
    const namespace = manifest.ref?.namespace ?? options.namespace ?? cluster?.namespace ?? "NAMESPACE";
    const sensor = { namespace, name: manifest.writtenRef?.name ?? "" };
    const declarations = new Map([[file, declarationsIn(manifests)]]);
    const sources = await checkSources(manifest, { file, namespace, declarations, cluster });
    const scripts = createSandbox(join(PACKAGE_ROOT, "dist"));
    const lines = await dryRunTrigger({
      sensor,
      spec,
      sample,
      sources,
      scripts,
      cluster: cluster && new ServerDryRun(cluster, new AbortController().signal),
      now: Date.now(),
    }).finally(() => scripts.close());
    const report = [...describeDryRun(sensor, spec, cluster?.context), "", ...lines];
    output.result({ context: cluster?.context, sensor, report }, report);
    return EXIT.ok;
  },
};

async function readFile(file: string): Promise<string> {
  const text = await readText(file).catch((error: unknown) => {
    throw new CommandLineError(`Cannot read ${file}: ${messageOf(error)}`);
  });
  if (text === undefined) throw new CommandLineError(`${file} is too large`);
  return text;
}

function chooseSensor(manifests: readonly Manifest[], file: string, name: string | undefined): Manifest {
  const sensors = manifests.filter(({ value }) => isOfType(value, SENSOR));
  const nameOf = (sensor: Manifest): string => sensor.writtenRef?.name ?? "one with no name";
  const [sensor, another] = sensors.filter((each) => name === undefined || nameOf(each) === name);
  if (sensors.length === 0) throw new CommandLineError(`${file} holds no Sensor`);
  if (!sensor || another) {
    throw new CommandLineError(
      `Choose one Sensor with --sensor. ${file} holds ${listOf(sensors.map(nameOf), 10)}`,
    );
  }
  if (!sensor.isValid)
    throw new Error(`The Sensor is not valid YAML. Run \`undrift check ${file}\` to see why.`);
  return sensor;
}
