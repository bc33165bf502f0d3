import { join } from "node:path";
import { parseSpec } from "../features/trigger/fields/spec-field";
import { substitutionsOf } from "../features/trigger/lint";
import {
  DEFAULT_SCRIPT_LIMIT_MS,
  Sandbox,
  SandboxUnavailable,
  WORKER_FILE,
} from "../features/trigger/sandbox/sandbox";
import { type Script, scriptFieldsOf } from "../features/trigger/spec/dependency";
import { isOfType, SENSOR } from "../features/trigger/spec/kinds";
import type { Diagnostic } from "../manifests/lint/lint";
import { isEncrypted, type Manifest } from "../manifests/parse/manifest";
import { EvaluationError } from "../util/interpreter/errors";

/** Lua has `{{` too, but never before one of these. */
const HELM_ACTION = /\{\{-?\s*(?:\.\w|\$|(?:include|tpl|toYaml|toJson) )/;

/** `folder` holds the worker, which is started for the first script. Close it afterwards. */
export function createSandbox(folder: string): Sandbox {
  return new Sandbox(join(folder, WORKER_FILE), DEFAULT_SCRIPT_LIMIT_MS);
}

/** Compiles the jq and Lua scripts of the Sensors, and runs none. */
export async function diagnoseScripts(
  manifests: readonly Manifest[],
  sandbox: Sandbox,
): Promise<Diagnostic[]> {
  const diagnostics: Diagnostic[] = [];
  for (const manifest of manifests) {
    const { isValid, value } = manifest;
    if (!isValid || !isOfType(value, SENSOR) || isEncrypted(value)) continue;
    const { spec: root } = parseSpec(value, (field) => field);
    const dependencies = root?.at("spec").at("dependencies").items() ?? [];
    for (const { field, script } of dependencies.flatMap(scriptFieldsOf)) {
      const error = await compile(script, sandbox);
      if (!error) continue;
      const place = { manifest, path: field.path, span: manifest.spanOf(field.path) };
      if (error instanceof SandboxUnavailable) {
        const message = `Scripts were not checked: ${error.message}.`;
        return [...diagnostics, { ...place, severity: "hint", code: "CheckFailed", message }];
      }
      const message = `This ${script.language === "jq" ? "jq" : "Lua"} script does not compile: ${error.message}.`;
      diagnostics.push({ ...place, severity: "error", code: "InvalidScript", message });
    }
  }
  return diagnostics;
}

async function compile({ language, source }: Script, sandbox: Sandbox): Promise<EvaluationError | undefined> {
  let first: EvaluationError | undefined;
  for (const text of HELM_ACTION.test(source) ? [] : substitutionsOf(source)) {
    try {
      await sandbox.check({ language, source: text });
      return undefined;
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      first ??= error;
    }
  }
  return first;
}
