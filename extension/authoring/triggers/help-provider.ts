import * as vscode from "vscode";
import type { Declaration } from "../../../shared/manifests/lint/declarations";
import { MANIFEST_FILES } from "../../documents/documents";
import type { WorkspaceDeclarations } from "../workspace-declarations";
import { type FieldCompletion, fieldCompletionsAt, fieldHelpAt } from "./help";

const SUGGEST = { title: "Suggest", command: "editor.action.triggerSuggest" };

/** Hover help and completion in Sensors and EventSources. They need no cluster. */
export function registerTriggerHelp(workspace: WorkspaceDeclarations): vscode.Disposable {
  const declarations = async (): Promise<Declaration[]> => [...(await workspace.load()).values()].flat();
  return vscode.Disposable.from(
    vscode.languages.registerHoverProvider(MANIFEST_FILES, {
      provideHover(document, position) {
        const help = fieldHelpAt(document.getText(), position);
        return help ? new vscode.Hover(new vscode.MarkdownString(help)) : undefined;
      },
    }),
    vscode.languages.registerCompletionItemProvider(
      MANIFEST_FILES.filter(({ language }) => language !== "json"),
      {
        provideCompletionItems: async (document, position) =>
          (await fieldCompletionsAt(document.getText(), position, declarations)).map((one) =>
            toItem(one, position.line),
          ),
      },
    ),
  );
}

function toItem(completion: FieldCompletion, line: number): vscode.CompletionItem {
  const { label, part, text, documentation, isRequired, continues, start, end } = completion;
  return {
    label,
    kind: part === "key" ? vscode.CompletionItemKind.Property : vscode.CompletionItemKind.Value,
    documentation: documentation && new vscode.MarkdownString(documentation),
    // VS Code indents the later lines of a snippet as far as its first.
    insertText: new vscode.SnippetString().appendText(text),
    range: new vscode.Range(line, start, line, end),
    sortText: `${isRequired ? 0 : 1}${label}`,
    command: continues ? SUGGEST : undefined,
  };
}
