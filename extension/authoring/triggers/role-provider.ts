import * as vscode from "vscode";
import { isOfType, SENSOR } from "../../../shared/features/trigger/spec/kinds";
import { planValue } from "../../../shared/manifests/lint/fix";
import { isEncrypted, type Manifest, textAt } from "../../../shared/manifests/parse/manifest";
import { valueAt } from "../../../shared/util/values";
import { type Documents, MANIFEST_FILES, toRange } from "../../documents/documents";
import { type Needs, needsOf, rolesFor } from "./roles";

const ACCOUNT_PATH = ["spec", "template", "serviceAccountName"];

class RoleAction extends vscode.CodeAction {
  readonly document: vscode.TextDocument;
  readonly sensor: Manifest;
  readonly needs: Needs;

  constructor(document: vscode.TextDocument, sensor: Manifest, needs: Needs) {
    super("Add the ServiceAccount and the Role that this Sensor needs", vscode.CodeActionKind.QuickFix);
    this.document = document;
    this.sensor = sensor;
    this.needs = needs;
  }
}

/** Offers RBAC manifests in a Sensor whose account has no binding in the file. The cluster is asked once it is chosen. */
export function registerRoleAction(documents: Documents): vscode.Disposable {
  const provider: vscode.CodeActionProvider<RoleAction> = {
    provideCodeActions(document, range) {
      const { manifests } = documents.parse(document);
      const sensor = manifests.find(
        ({ value, span }) => isOfType(value, SENSOR) && toRange(span).intersection(range),
      );
      if (!sensor?.isValid || !accountOf(sensor) || isEncrypted(sensor.value)) return [];
      if (manifests.some((other) => binds(other, textAt(sensor.value, ...ACCOUNT_PATH)))) return [];
      const needs = needsOf(sensor.value);
      return needs?.needs.length ? [new RoleAction(document, sensor, needs)] : [];
    },
    resolveCodeAction: async (action) => Object.assign(action, { edit: await editFor(action, documents) }),
  };
  return vscode.languages.registerCodeActionsProvider(
    MANIFEST_FILES.filter(({ language }) => language === "yaml"),
    provider,
    { providedCodeActionKinds: [vscode.CodeActionKind.QuickFix] },
  );
}

/** Rights are never given to `default`, which every pod of the namespace would share. */
function accountOf({ value, ref }: Manifest): string | undefined {
  const named = textAt(value, ...ACCOUNT_PATH);
  return named && named !== "default" ? named : ref?.name;
}

function binds({ value }: Manifest, account: string | undefined): boolean {
  const subjects = Array.isArray(value.subjects) ? value.subjects : [];
  return subjects.some(
    (subject) => valueAt(subject, ["kind"]) === "ServiceAccount" && valueAt(subject, ["name"]) === account,
  );
}

async function editFor(
  { document, sensor, needs }: RoleAction,
  documents: Documents,
): Promise<vscode.WorkspaceEdit> {
  const name = accountOf(sensor) ?? "";
  const account = {
    name,
    namespace: sensor.writtenRef?.namespace,
    isDeclared: documents
      .parse(document)
      .manifests.some(({ ref }) => ref?.kind === "ServiceAccount" && ref.name === name),
  };
  const discovery = documents.clusterFor(document)?.discovery;
  const roles = await rolesFor(needs, account, async (type) =>
    discovery?.resolve(type).catch(() => undefined),
  );

  const edit = new vscode.WorkspaceEdit();
  const naming = textAt(sensor.value, ...ACCOUNT_PATH) !== name && planValue(sensor, ACCOUNT_PATH, name);
  if (naming) edit.replace(document.uri, toRange(naming), naming.text);
  const { source } = sensor;
  const end = toRange(source.span(source.text.length, source.text.length));
  edit.replace(document.uri, end, source.text.endsWith("\n") ? roles : `\n${roles}`);
  return edit;
}
