// Runs test/editor/**/*.test.ts in a real extension host: `npm run test:editor -- --grep=PATTERN`.
// A pattern is looked for in the main window alone, unless `--window=NAME` names another.
import { parseArgs } from "node:util";
import { timeout } from "../../../.mocharc.json";
import { messageOf } from "../../../shared/util/text";
import { runCommand } from "../../lab/command";
import { PROJECT_ROOT } from "../../lab/paths";
import { applyFile } from "../../lab/samples";
import { type Scene, setScene } from "../../lab/scene";
import { recordTally } from "../../lab/tally.cjs";
import { bundleSuite } from "./bundle";
import { HANDOVER } from "./channel";
import { findHost } from "./hosts";
import { Referee } from "./referee";
import { WINDOWS, type Window } from "./windows";

runCommand(async () => {
  const options = { grep: { type: "string", short: "g" }, window: { type: "string" } };
  const { grep, window = grep && "main" } = parseArgs({ options }).values;
  const windows = Object.keys(WINDOWS).filter((name) => !window || name === window);
  if (windows.length === 0) throw new Error(`--window is one of ${Object.keys(WINDOWS).join(", ")}.`);
  const runInHost = await findHost();
  const scene = await setScene();
  await scene.agent.start();

  const tally = { passed: 0, failed: 0 };
  for (const name of windows) {
    const { passed, failures } = await runWindow(name, scene, runInHost, grep);
    tally.passed += passed;
    tally.failed += failures.length;
  }
  if (tally.failed > 0) console.log(`\nThe agent's log ends:\n${scene.agent.logs.slice(-15).join("\n")}`);
  console.log(`\n  ${tally.passed} passing, ${tally.failed} failing`);
  recordTally(tally.passed, tally.failed);
  await scene.lab.stop();
  return tally.failed === 0 ? 0 : 1;
});

async function runWindow(name: Window, shared: Scene, runInHost, grep) {
  const suite = await bundleSuite(name);
  const scene = await WINDOWS[name](shared);
  const referee = new Referee({
    ...scene,
    applyFile: (path) => applyFile(scene.lab.kube, path),
    person: (rights) => scene.lab.person(rights).then(({ user, kubeconfig }) => ({ user, kubeconfig })),
  });
  const paths = { extensionDevelopmentPath: PROJECT_ROOT, extensionTestsPath: suite.path };
  const handover = {
    ...describeScene(scene),
    runner: await referee.url(),
    extension: PROJECT_ROOT,
    grep,
    timeout,
  };
  const env = { [HANDOVER]: JSON.stringify(handover) };
  runInHost(scene, { paths, env, log: (line) => referee.log(line) }).then(
    () => referee.abort("The editor closed before the tests were done."),
    (error) => referee.abort(`The editor failed: ${messageOf(error)}`),
  );
  await referee.over;
  for (const { title, stack } of referee.failures) console.log(`\n${title}:\n${suite.mapStack(stack)}`);
  return referee;
}

function describeScene({ lab, agent, workspace, kubeconfig }: Scene) {
  return {
    credentials: lab.kube.credentials,
    auditLog: lab.audit.path,
    agentUser: agent.user,
    workspace,
    kubeconfig,
  };
}
