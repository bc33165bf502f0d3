import { WorkBudget } from "../../util/interpreter/budget";
import { isObject, type Json, type JsonObject, member } from "../../util/interpreter/json";
import { messageOf } from "../../util/text";
import { sensorFunctions } from "../functions";
import type { Template } from "../parse";
import { TemplateRenderer } from "../render";
import { asObject, asString, FailError, type FunctionMap, fixed } from "../runtime/arguments";
import type { TemplateValue } from "../runtime/format";
import { ChartFailError, HELM_FUNCTIONS } from "./functions";
import { parseChartTemplate } from "./parse";
import { parseYaml, parseYamlDocuments } from "./yaml";

/** The text of each file of a chart, by its path from the chart's folder, such as `templates/rbac.yaml`. */
export type ChartFiles = Readonly<Record<string, string>>;

/** What a template finds in `.Release`. */
export type HelmRelease = { Namespace: string; Service: string };

/**
 * Returns the objects that `helm template` renders, file by file. `values` must already hold the chart's defaults.
 * `apiVersions` are those that the cluster serves, as with Helm's `--api-versions`.
 * It is meant for Undrift's own chart: the work is not limited, and a subchart gives only its files.
 */
export function renderChart(
  files: ChartFiles,
  values: JsonObject,
  release: HelmRelease,
  apiVersions: readonly string[] = [],
): Json[] {
  const definitions = new Map<string, Template>();
  const include = fixed((name, dot) => {
    const template = definitions.get(asString(name));
    if (!template) throw new Error(`no template is named ${name}`);
    return render(template, dot);
  });
  const functions: FunctionMap = new Map([
    ...sensorFunctions(),
    ...Object.entries({ ...HELM_FUNCTIONS, include }),
  ]);
  const options = { functions, noValue: "", maxOutputLength: Number.POSITIVE_INFINITY };
  const render = (template: Template, dot: TemplateValue): string =>
    new TemplateRenderer(dot, options, new WorkBudget(Number.POSITIVE_INFINITY)).render(template);

  // All files are parsed before any is rendered, because each may include what another defines.
  const templates = Object.entries(filesIn(files, "templates/"))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, text]) => ({
      name,
      template: inTemplate(name, () => parseChartTemplate(text, functions, definitions)),
    }));
  const root = {
    ...builtInObjects(files),
    Values: values,
    Release: release,
    Capabilities: { APIVersions: [...apiVersions] },
  };
  return templates
    .filter(({ name }) => !/(^|\/)_[^/]*$|^NOTES\.txt$/.test(name))
    .flatMap(({ name, template }) => inTemplate(name, () => parseYamlDocuments(render(template, root))));
}

/** Lays values over a chart's defaults as Helm does: maps are merged, lists are replaced, and a null removes a key. */
export function coalesceValues(defaults: JsonObject, given: JsonObject): JsonObject {
  const entries = Object.entries({ ...defaults, ...given }).map(([key, value]) => {
    const [under, over] = [member(defaults, key), member(given, key)];
    return [key, isObject(under) && isObject(over) ? coalesceValues(under, over) : value];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== null));
}

function builtInObjects(files: ChartFiles): JsonObject {
  const { name = "", version = "", appVersion = "" } = asObject(parseYaml(files["Chart.yaml"] ?? ""));
  const subcharts = Object.keys(files).flatMap(
    (path) => /^charts\/([^/]+)\/Chart\.yaml$/.exec(path)?.[1] ?? [],
  );
  return {
    Chart: { Name: name, Version: version, AppVersion: appVersion },
    Files: files,
    Subcharts: Object.fromEntries(
      subcharts.map((one) => [one, builtInObjects(filesIn(files, `charts/${one}/`))]),
    ),
  };
}

function filesIn(files: ChartFiles, folder: string): ChartFiles {
  const inside = Object.entries(files).filter(([path]) => path.startsWith(folder));
  return Object.fromEntries(inside.map(([path, text]) => [path.slice(folder.length), text]));
}

/** Adds the name of the file to an error, unless the chart itself wrote the message. */
function inTemplate<Result>(name: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    if (error instanceof FailError) throw new ChartFailError(error.detail);
    throw new Error(`The chart's templates/${name} cannot be rendered: ${messageOf(error)}`, {
      cause: error,
    });
  }
}
