import * as vscode from "vscode";
import { MANIFEST_FILES } from "../documents/documents";
import { type Completion, completionsAt, describeHelp, helpAt } from "./help";

/** Hover help and completion for annotations. They need no cluster. */
export function registerHelp(): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.languages.registerHoverProvider(MANIFEST_FILES, { provideHover }),
    vscode.languages.registerCompletionItemProvider(MANIFEST_FILES, { provideCompletionItems }),
  );
}

function provideHover(
  document: vscode.TextDocument,
  { line, character }: vscode.Position,
): vscode.Hover | undefined {
  const found = helpAt(document.lineAt(line).text, character);
  if (!found) return undefined;
  // `appendText` would make every space a non-breaking one, and the text could not wrap.
  const text = new vscode.MarkdownString(describeHelp(found.help).replaceAll("*", "\\*"));
  return new vscode.Hover(text, new vscode.Range(line, found.start, line, found.end));
}

function provideCompletionItems(
  document: vscode.TextDocument,
  { line, character }: vscode.Position,
): vscode.CompletionItem[] {
  return completionsAt((index) => document.lineAt(index).text, line, character).map((completion) => ({
    label: completion.help.key,
    kind: vscode.CompletionItemKind.Property,
    documentation: describeHelp(completion.help),
    insertText: snippetOf(completion),
    range: new vscode.Range(line, completion.start, line, completion.end),
  }));
}

function snippetOf({ help, value }: Completion): vscode.SnippetString {
  const snippet = new vscode.SnippetString().appendText(help.key);
  return value === undefined ? snippet : snippet.appendText(': "').appendPlaceholder(value).appendText('"');
}
