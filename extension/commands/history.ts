import * as v from "valibot";
import * as vscode from "vscode";
import { groupOf } from "../../shared/kube/objects";
import { ObjectArgument } from "../documents/object-argument";
import type { CommandContext } from "./command-context";
import { agentTarget, contextOfArgument } from "./command-target";

const TYPED_TARGET = /^(?:([\w.-]+)(?:(?:\/| +)(\w[\w.:-]*))?)?$/;

/** `arg` is the object of a row or a lens, or text as the user would type it. */
export async function showHistory(ctx: CommandContext, arg: unknown): Promise<void> {
  const { context } = agentTarget(ctx, contextOfArgument(arg)).session;
  if (v.is(ObjectArgument, arg)) {
    const { apiVersion, kind, namespace, name } = arg.object;
    const qualifiedKind = [kind, groupOf(apiVersion)].filter(Boolean).join(".");
    return ctx.history.show({ context, target: { kind: qualifiedKind, name, namespace } });
  }

  const typed =
    typeof arg === "string"
      ? arg
      : await vscode.window.showInputBox({
          prompt: `Show what Undrift did in ${context}. Leave this empty to see all of it`,
          placeHolder: "A pod's name, or KIND/NAME such as secret/tls",
          validateInput: (text) =>
            TYPED_TARGET.test(text.trim()) ? undefined : "Write a pod's name, or KIND/NAME.",
        });
  const match = typed === undefined ? null : TYPED_TARGET.exec(typed.trim());
  if (!match) throw new vscode.CancellationError();
  const [, kind, name] = match;
  return ctx.history.show({ context, target: kind ? { kind, name } : undefined });
}
