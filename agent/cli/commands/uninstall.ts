import { Option } from "commander";
import type { Subcommand } from "../common/command";
import { uninstall as runUninstall } from "../common/installation";
import { type CommonOptions, installationOptions } from "../common/options";

export const uninstall: Subcommand<CommonOptions & { yes?: boolean }> = {
  name: "uninstall",
  summary: "Remove the agent, and leave mirrors and workloads as they are",
  options: [new Option("--yes", "Uninstall without asking"), ...installationOptions("uninstall")],
  examples: ["uninstall --agent-namespace=platform"],

  run: ({ options }, output, clients) => runUninstall(options, output, clients),
};
