import { Option } from "commander";
import type { Subcommand } from "../common/command";
import { install as runInstall } from "../common/installation";
import { type CommonOptions, durationOption, installationOptions } from "../common/options";

interface InstallFlags extends CommonOptions {
  values?: string;
  output?: string;
  yes?: boolean;
  wait?: boolean;
  /** In milliseconds. */
  timeout?: number;
}

export const install: Subcommand<InstallFlags> = {
  name: "install",
  summary: "Install or upgrade the agent, after showing what changes",
  options: [
    new Option("--values <FILE>", "The chart's values"),
    new Option("--output <FILE>", "Save the manifests there, and change no cluster"),
    new Option("--yes", "Install without asking"),
    new Option("--wait", "Wait until the agent is ready, which is the default"),
    new Option("--no-wait", "End once the manifests are applied"),
    durationOption("--timeout", "How long to wait, by default 5m"),
    ...installationOptions("install"),
  ],
  examples: ["install --values=values.yaml", "install --output=undrift.yaml"],

  run({ options: { agentNamespace, values, output: outputFile, yes, wait, timeout } }, output, clients) {
    return runInstall(
      { agentNamespace, valuesFile: values, outputFile, yes, wait, timeoutMs: timeout },
      output,
      clients,
    );
  },
};
