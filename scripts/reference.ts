// `npm run reference`: writes docs/reference.md from the code. A test fails while the two differ.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { USAGE } from "../agent/cli/invocation";
import { createFeatures } from "../agent/features";
import { helpText } from "../agent/options";
import { contributes } from "../package.json";
import * as undrift from "../shared/features/common/annotations";
import * as reflector from "../shared/features/reflect/annotations";
import * as reloader from "../shared/features/reload/annotations";
import * as rollout from "../shared/features/rollout/annotations";

const ROOT = join(__dirname, "..");
export const REFERENCE = join(ROOT, "docs/reference.md");

const read = (path: string): string => readFileSync(join(ROOT, path), "utf8");
const code = (text: unknown): string => `\`${text}\``;
const block = (language: string, text: string): string => `\`\`\`${language}\n${text.trim()}\n\`\`\``;

function table(heading: string[], rows: string[][]): string {
  return [heading, heading.map(() => "---"), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`)
    .join("\n");
}

/** Every annotation key that a module of shared/annotations exports, by itself or in a table. */
function annotations(): string {
  const pages = new Map<string, string>();
  for (const [page, module] of Object.entries({
    editor: undrift,
    reflect: reflector,
    reload: reloader,
    rollout,
  })) {
    for (const text of stringsIn(module))
      if (/^[a-z\d.]+\.(dev|com)\/[a-z-]+$/.test(text)) pages.set(text, page);
  }
  pages.delete(undrift.LEDGER_SECRET_TYPE);
  return table(
    ["Annotation", "Page"],
    [...pages].sort().map(([key, page]) => [code(key), `[${page}](${page}.md)`]),
  );
}

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value ? Object.values(value).flatMap(stringsIn) : [];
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

export function reference(): string {
  const settings = [contributes.configuration].flat().flatMap(({ properties }) => Object.entries(properties));
  const sections = {
    "The agent's flags": block("text", helpText(createFeatures())),
    "The command line": block("text", USAGE),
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

if (process.argv.includes("--write")) writeFileSync(REFERENCE, reference());
