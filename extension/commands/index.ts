import * as vscode from "vscode";
import { describeFailure } from "../../shared/client/cluster/failures";
import { NO_FILTER } from "../tree/filter";
import { report, tell } from "../ui/dialogs";
import { connect, observe, pinFolder, reconnect } from "./connect";
import { pause, restart, resume, retry } from "./control";
import { filterByText } from "./filter";
import { installAgent, uninstallAgent } from "./install";
import { applyFix, chooseMatch, explain } from "./manifest";
import { openManifest } from "./open-manifest";
import { countRequests, readAuditLog } from "./rates";
import { resync } from "./resync";
import { agentTarget, contextIn, namespaceTarget, objectTarget, type Services } from "./subject";
import { testTrigger } from "./test-trigger";

/** VS Code passes whatever the lens, the row or the caller gave, so each command checks its arguments. */
type Handler = (...args: unknown[]) => unknown;

export function registerCommands(
  services: Services,
  extension: vscode.Extension<unknown>,
): vscode.Disposable[] {
  const { connection, tree } = services;
  /** Says why it cannot be done before any picker or dialog opens. */
  const control =
    (handler: Handler): Handler =>
    (given) => {
      const refusal = connection.sessionOf(contextIn(given))?.requests.whyNoControl;
      return refusal ? void tell("information", refusal) : handler(given);
    };
  const commands: Record<string, Handler> = {
    connect: (context) => connect(connection, context),
    reconnect: (given) => reconnect(connection, contextNamedBy(given)),
    observe: (given) => observe(connection, contextNamedBy(given)),
    disconnect: (context) => connection.disconnect(typeof context === "string" ? context : undefined),
    pinFolder: (folder) => pinFolder(connection, folder),
    installAgent: (context) => installAgent(connection, extension.extensionUri, context),
    uninstallAgent: (context) => uninstallAgent(connection, context),
    explain: (subject) => explain(services, subject),
    openManifest: (subject) => openManifest(services, subject),
    applyFix: (place, key) => applyFix(services, place, key),
    chooseMatch: (place) => chooseMatch(services, place),
    resync: (subject) => objectTarget(services, subject).then(resync),
    resyncNamespace: (name) => namespaceTarget(services, name).then(resync),
    resyncAll: (row) => resync(agentTarget(services, contextIn(row))),
    pause: control((subject) => objectTarget(services, subject).then(pause)),
    pauseNamespace: control((name) => namespaceTarget(services, name).then(pause)),
    pauseAgent: control((row) => pause(agentTarget(services, contextIn(row)))),
    resume: control((subject) => objectTarget(services, subject).then(resume)),
    resumeNamespace: control((name) => namespaceTarget(services, name).then(resume)),
    resumeAgent: control((row) => resume(agentTarget(services, contextIn(row)))),
    retry: control((subject) => objectTarget(services, subject).then(retry)),
    restart: (subject) => objectTarget(services, subject).then(restart),
    testTrigger: (sensor, sample) => testTrigger(services, sensor, sample),
    showRates: (given) => services.rates.show(contextIn(given)),
    readAuditLog: (...files) => readAuditLog(services, files),
    countRequests: (account) => countRequests(services, account),
    filter: (text) => filterByText(tree, text),
    showProblemsOnly: () => tree.narrow({ problemsOnly: true }),
    showAllStates: () => tree.narrow({ problemsOnly: false }),
    clearFilter: () => tree.narrow(NO_FILTER),
    openWalkthrough: () => openWalkthrough(`${extension.id}#start`),
  };

  return Object.entries(commands).map(([name, handler]) =>
    vscode.commands.registerCommand(`undrift.${name}`, async (...args: unknown[]) => {
      const place = contextIn(args[0]) ?? connection.contexts.active ?? "the cluster";
      try {
        return await handler(...args);
      } catch (error) {
        return report(error instanceof vscode.CancellationError ? error : describeFailure(error, place));
      }
    }),
  );
}

function contextNamedBy(given: unknown): string | undefined {
  return typeof given === "string" ? given : contextIn(given);
}

/** In a new profile, the first call only loads the walkthroughs, and VS Code shows its own instead. */
async function openWalkthrough(id: string): Promise<void> {
  await vscode.commands.executeCommand("workbench.action.openWalkthrough", id);
  await vscode.commands.executeCommand("workbench.action.openWalkthrough", id);
}
