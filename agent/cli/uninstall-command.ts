import { Option } from "commander";
import type { Subcommand } from "./command";
import { uninstall as runUninstall } from "./install";
import { type CommonOptions, installationOptions } from "./options";

export const uninstall: Subcommand<CommonOptions & { yes?: boolean }> = {
  name: "uninstall",
  summary: "Remove the agent, and leave mirrors and workloads as they are",
  options: [new Option("--yes", "Uninstall without asking"), ...installationOptions("uninstall")],
  examples: ["uninstall --agent-namespace=platform"],

  run: ({ options }, output, clients) => runUninstall(options, output, clients),
};
