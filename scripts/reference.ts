// `npm run reference`: writes the generated pages of docs/ from the code. A test fails while they differ.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { COMMANDS, helpText as cliHelp } from "../agent/cli/program";
import { createFeatures } from "../agent/features";
import { helpText } from "../agent/options";
import { contributes } from "../package.json";
import { ANNOTATIONS } from "../shared/features/annotation-help";
import { block, code, table } from "./markdown";
import { reasonsPage } from "./reasons-page";

const ROOT = join(__dirname, "..");

const read = (path: string): string => readFileSync(join(ROOT, path), "utf8");

function annotations(): string {
  const rows = ANNOTATIONS.toSorted((a, b) => (a.key < b.key ? -1 : 1)).map(
    ({ key, feature: page = "editor" }) => [code(key), `[${page}](${page}.md)`],
  );
  return table(["Annotation", "Page"], rows);
}

function rights(): string {
  const rows = parseAllDocuments(read("agent/deploy/rbac.yaml")).flatMap((document) => {
    const { metadata, rules } = document.toJS();
    return rules.map(({ apiGroups, resources, resourceNames = [], verbs }) => [
      metadata.labels.for,
      metadata.labels.where,
      [
        ...resources.map((resource) => `${resource}${apiGroups[0] && ` (${apiGroups[0]})`}`),
        ...resourceNames.map(code),
      ].join(", "),
      verbs.join(", "),
    ]);
  });
  return table(["For", "Where", "Resources", "Verbs"], rows);
}

function referencePage(): string {
  const settings = [contributes.configuration].flat().flatMap(({ properties }) => Object.entries(properties));
  const sections = {
    "The agent's flags": block("text", helpText(createFeatures())),
    "The command line": [cliHelp(), ...COMMANDS.map(({ name }) => cliHelp(name))]
      .map((help) => block("text", help))
      .join("\n\n"),
    Annotations: annotations(),
    Values: block("yaml", read("agent/deploy/values.yaml")),
    "The agent's rights": `A rule holds in the whole \`cluster\`, in the \`watched\` namespaces, or in the agent's \`own\`.\n\n${rights()}`,
    "The editor's commands": table(
      ["Command", "Id"],
      contributes.commands.map(({ title, command }) => [title, code(command)]),
    ),
    "The editor's settings": table(
      ["Setting", "Default", "Meaning"],
      settings.map(([name, one]) => [
        code(name),
        code(JSON.stringify(one.default)),
        one.markdownDescription ?? one.description,
      ]),
    ),
  };
  const body = Object.entries(sections).map(([heading, text]) => `## ${heading}\n\n${text}\n`);
  return ["# Reference\n", "`npm run reference` writes this page from the code.\n", ...body].join("\n");
}

export const PAGES = {
  "docs/reference/reference.md": referencePage,
  "docs/reference/reasons.md": reasonsPage,
};

if (process.argv.includes("--write")) {
  for (const [path, write] of Object.entries(PAGES)) writeFileSync(join(ROOT, path), write());
}
