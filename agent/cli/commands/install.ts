import { Option } from "commander";
import type { Subcommand } from "../common/command";
import { install as runInstall } from "../common/installation";
import { type CommonOptions, installationOptions } from "../common/options";

interface InstallFlags extends CommonOptions {
  values?: string;
  output?: string;
  yes?: boolean;
}

export const install: Subcommand<InstallFlags> = {
  name: "install",
  summary: "Install or upgrade the agent, after showing its manifests",
  options: [
    new Option("--values <FILE>", "The chart's values"),
    new Option("--output <FILE>", "Save the manifests there, and change no cluster"),
    new Option("--yes", "Install without asking"),
    ...installationOptions("install"),
  ],
  examples: ["install --values=values.yaml", "install --output=undrift.yaml"],

  run({ options: { agentNamespace, values, output: outputFile, yes } }, output, clients) {
    return runInstall({ agentNamespace, valuesFile: values, outputFile, yes }, output, clients);
  },
};
