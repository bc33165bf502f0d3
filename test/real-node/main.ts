// `npm run test:real-node`: fetches and packages, and then runs the suite in a network namespace with only loopback.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { findBinaries } from "../lab/binaries";
import { runCommand } from "../lab/command";
import { findBrowser } from "../lab/editor/browser";
import { findCodeServer } from "../lab/editor/code-server";
import { uniqueName } from "../lab/names";
import { PROJECT_ROOT } from "../lab/paths";
import { Child } from "../lab/processes";
import { SetupError } from "../lab/programs";
import { RELEASE_0_1_0 } from "../lab/release";
import { toolPath } from "../lab/tools";
import { guestParts, inThisSession, KUBERNETES } from "./guest/machine";

const SHOWN = { cwd: PROJECT_ROOT, onLine: console.log };

runCommand(async () => {
  if (process.platform !== "linux" || process.arch !== "x64" || process.getuid() !== 0)
    throw new SetupError("This suite needs Linux on x86-64, and root to make a network namespace.");
  if (!RELEASE_0_1_0.isInHistory)
    throw new SetupError("This suite builds release 0.1.0 from the git history. Run git fetch --unshallow.");

  process.env.UNDRIFT_LAB_KUBERNETES = KUBERNETES;
  await guestParts();
  await findBrowser();
  await Promise.all([findBinaries(), findCodeServer(), toolPath("kubectl"), toolPath("helm")]);
  await RELEASE_0_1_0.build();
  await new Child("npm", ["run", "package"], SHOWN).succeeded();

  const namespace = uniqueName("undrift");
  execFileSync("ip", ["netns", "add", namespace]);
  process.on("exit", () => execFileSync("ip", ["netns", "delete", namespace]));
  execFileSync("ip", ["-n", namespace, "link", "set", "lo", "up"]);
  const mocha = [process.execPath, join(PROJECT_ROOT, "node_modules/mocha/bin/mocha.js"), "--bail"];
  const suite = [...mocha, join(__dirname, "real-node.test.ts"), ...process.argv.slice(2)];
  return (await inThisSession(["ip", "netns", "exec", namespace, ...suite], SHOWN).exited) === 0 ? 0 : 1;
});
