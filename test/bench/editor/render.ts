import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { findHost } from "../../editor/harness/hosts";
import { applyRenderedSamples } from "../../lab/rendered-samples";
import { setScene } from "../../lab/scene";
import { folderOf } from "../../lab/tools";
import { measureInHost } from "./editor";

const FILES = 1000;

/** From an edit to its marks, in a repository of overlays and charts in which Flux applies each prod overlay. */
export async function render({ report }) {
  const runInHost = await findHost();
  const scene = await setScene();
  const { lab, agent, workspace } = scene;
  Object.assign(scene.settings, await applyRenderedSamples(scene));
  const count = () =>
    readdirSync(workspace, { recursive: true }).filter((name) => name.endsWith(".yaml")).length;
  const applies = (name, path) =>
    `apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata:\n  name: ${name}\n  namespace: flux-system\nspec:\n  path: ${path}\n`;
  folderOf(
    {
      "cluster/root.yaml": applies("root", "./cluster"),
      "cluster/api.yaml": applies("api", "./7-overlays/prod"),
    },
    workspace,
  );
  for (let app = 0; count() < FILES; app++) {
    for (const name of ["7-overlays", "8-chart"])
      cpSync(join(workspace, name), join(workspace, `apps/${app}/${name}`), { recursive: true });
    folderOf(
      { [`cluster/app-${app}.yaml`]: applies(`app-${app}`, `./apps/${app}/7-overlays/prod`) },
      workspace,
    );
  }
  await agent.start();
  await measureInHost(runInHost, scene, "render-in-host.ts", { workspace }, report);
  await lab.stop();
}
