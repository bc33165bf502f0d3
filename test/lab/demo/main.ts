// `npm start`: the lab, the agent and the samples, in an editor.
import { parseArgs } from "node:util";
import { messageOf } from "../../../shared/util/text";
import { runCommand } from "../command";
import { startCodeServer } from "../editor/code-server";
import { findDesktopCode, openDesktop } from "../editor/desktop";
import { applyRenderedSamples } from "../rendered-samples";
import { samplePath } from "../samples";
import { type Scene, setScene } from "../scene";
import { debugDirectory, handAgentToDebugger } from "./debugging";
import { applyOnSave } from "./files";
import { prepareStagedChange, SITES } from "./staged-change";
import { stagings } from "./stagings";
import { narrateFindings, offerKeys, say } from "./terminal";

const OPTIONS = {
  /** `extension` or `agent`: the part that a debugger is about to start. No editor is opened. */
  debug: { type: "string" },
  "no-editor": { type: "boolean" },
} as const;

runCommand(async () => {
  const { debug, "no-editor": noEditor } = parseArgs({ options: OPTIONS }).values;
  console.log(
    "Starting a Kubernetes control plane on loopback. Your own cluster and kubeconfig are not used.",
  );
  const scene = await setScene(debug && debugDirectory(debug));
  Object.assign(scene.settings, await applyRenderedSamples(scene));
  console.log(`Kubernetes 1.${scene.lab.minorVersion} is up, and the samples are applied.`);

  await prepareStagedChange(scene);
  if (debug === "agent") handAgentToDebugger(scene);
  else await startAgent(scene);
  const editor = debug || noEditor ? scene.workspace : await openEditor(scene);
  applyOnSave(scene);

  console.log(`
The lab is ready.

  Editor       ${editor}
  Samples      ${scene.workspace}
  Kubeconfig   export KUBECONFIG=${scene.kubeconfig}

The samples are a temporary copy. Saving one applies it to the lab.
`);
  offerKeys(stagings(scene));
  return narrateFindings(scene.agent, SITES);
});

async function startAgent({ agent }: Scene) {
  await agent.start();
  console.log(`The agent is running as ${agent.user}.`);
  void agent.exited.then((outcome) =>
    say(`The agent ended (${outcome}):\n${agent.logs.slice(-10).join("\n")}`),
  );
}

/** Gives the words that tell the user where the editor is. */
async function openEditor(scene: Scene) {
  const file = samplePath(1, scene.workspace);
  const code = findDesktopCode();
  try {
    if (code) return await openDesktop(code, scene, file).then(() => "a new VS Code window");
  } catch (error) {
    console.log(`VS Code did not open, so code-server takes its place. ${messageOf(error)}`);
  }
  return startCodeServer(scene, { openFile: file });
}
