// Part of `npm run lint`: checks the rules of docs/internals/architecture.md on what may import what.
// Biome finds circles of files. This finds circles of folders, and imports that cross a boundary.
import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";

/** `to` is a path from the project's root, or the name of a package. */
export interface Import {
  from: string;
  to: string;
}

const SOURCE_FOLDERS = ["agent", "extension", "shared"];

/** The parts of shared/ that talk to a cluster, a file or a process. The rest of shared/ is pure. */
const WITH_IO = [
  "shared/client",
  "shared/features/trigger/sandbox",
  "shared/install",
  "shared/kube/api",
  "shared/kube/login",
  "shared/kube/net",
  "shared/protocol/local-agent",
  "shared/rates",
  "shared/render",
  "shared/util/sleep",
];
const IO_PACKAGE = /^(node:(?!crypto$|path$|util$)|ws$|@kubernetes\/)/;

/** The parts of the agent that every feature is built on. */
const BELOW_FEATURES = [
  "agent/engine",
  "agent/history",
  "agent/local",
  "agent/notify",
  "agent/observe",
  "agent/replace",
  "agent/serve",
];

function isIn(path: string, ...folders: string[]): boolean {
  return folders.some((folder) => path === folder || path.startsWith(`${folder}/`));
}

function brokenRule({ from, to }: Import, features: readonly string[]): string | undefined {
  const featureOf = (path: string): string | undefined =>
    features.find((name) => isIn(path, `agent/${name}`, `shared/features/${name}`));
  const [importer, imported] = [featureOf(from), featureOf(to)];

  if (to === "vscode" && !isIn(from, "extension")) return "Only extension/ imports vscode.";
  if (["agent", "extension"].some((folder) => isIn(to, folder) && !isIn(from, folder)))
    return "The agent and the extension share code through shared/.";
  if (imported && isIn(from, ...BELOW_FEATURES)) return "This folder knows no feature.";
  if (importer && imported && importer !== imported && to !== `shared/features/${imported}/annotations`)
    return "A feature imports nothing of another but its annotations.";
  if (isIn(from, "shared") && !isIn(from, ...WITH_IO) && (IO_PACKAGE.test(to) || isIn(to, ...WITH_IO)))
    return "This part of shared/ does no I/O.";
  return undefined;
}

/**
 * The two parts of their closest common folder that an import joins. A part is a subfolder with all that it
 * holds, or the common folder's own files.
 */
function partsOf({ from, to }: Import): [string, string] {
  const [a, b] = [posix.dirname(from).split("/"), posix.dirname(to).split("/")];
  let depth = 0;
  while (depth < a.length && a[depth] === b[depth]) depth++;
  const part = (steps: string[]): string =>
    depth < steps.length ? `${steps.slice(0, depth + 1).join("/")}/` : `${steps.join("/")}/*.ts`;
  return [part(a), part(b)];
}

function folderCircles(imports: readonly Import[]): string[] {
  const edges = new Map<string, Map<string, Import>>();
  for (const one of imports.filter(({ to }) => isIn(to, ...SOURCE_FOLDERS))) {
    const [from, to] = partsOf(one);
    if (from !== to) edges.set(from, (edges.get(from) ?? new Map()).set(to, one));
  }

  const circles: string[] = [];
  const done = new Set<string>();
  const visit = (part: string, path: { part: string; by: Import }[]): void => {
    const start = path.findIndex((step) => step.part === part);
    if (start >= 0) {
      const lines = path.slice(start).map(({ by }) => `\n  ${by.from} imports ${by.to}`);
      circles.push(`Folders import each other in a circle:${lines.join("")}`);
    } else if (!done.has(part)) {
      for (const [next, by] of edges.get(part) ?? []) visit(next, [...path, { part, by }]);
      done.add(part);
    }
  };
  for (const part of edges.keys()) visit(part, []);
  return circles;
}

/** One message for each broken rule and each circle. Paths have no `.ts`. */
export function lintImports(imports: readonly Import[], features: readonly string[]): string[] {
  const broken = imports.flatMap((one) => {
    const rule = brokenRule(one, features);
    return rule ? `${one.from} imports ${one.to}. ${rule}` : [];
  });
  return [...broken, ...folderCircles(imports)];
}

/** Imports of types and `import()` count too. `files` tells a folder's index from a file. */
export function importsIn(from: string, text: string, files: ReadonlySet<string>): Import[] {
  const specifiers = text.matchAll(/^(?:import|export|}) (?:.*\bfrom )?"([^"]+)";$|\bimport\(\s*"([^"]+)"/gm);
  return Array.from(specifiers, ([, plain, lazy]) => {
    const specifier = plain ?? lazy ?? "";
    const path = specifier.startsWith(".") ? posix.join(posix.dirname(from), specifier) : specifier;
    return { from, to: files.has(`${path}/index`) && !files.has(path) ? `${path}/index` : path };
  });
}

function lintProject(root: string): string[] {
  const files = new Set(
    SOURCE_FOLDERS.flatMap((folder) =>
      readdirSync(join(root, folder), { recursive: true, encoding: "utf8" })
        .filter((name) => name.endsWith(".ts"))
        .map((name) => `${folder}/${name.replaceAll("\\", "/").slice(0, -".ts".length)}`),
    ),
  );
  const features = readdirSync(join(root, "shared/features"), { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && entry.name !== "common")
    .map(({ name }) => name);
  const read = (file: string): string => readFileSync(join(root, `${file}.ts`), "utf8");
  return lintImports(
    [...files].flatMap((file) => importsIn(file, read(file), files)),
    features,
  );
}

if (require.main === module) {
  const problems = lintProject(join(__dirname, ".."));
  for (const problem of problems) console.error(problem);
  process.exitCode = problems.length > 0 ? 1 : 0;
}
