import { posix } from "node:path";
import * as vscode from "vscode";
import type { Link, StatusFeed } from "../../shared/client/stream/feed";
import { listOf } from "../../shared/util/text";
import type { Connection } from "../connection/connection";
import type { Session } from "../connection/session";
import { ownRules, setRule } from "../connection/settings";
import { confirm, pick, tell } from "../ui/dialogs";

const WITH_NO_AGENT: Record<string, string> = {
  "Install Agent": "undrift.installAgent",
  "Observe Without an Agent": "undrift.observe",
};

/** Asks for the workspace's context, unless a lens, a key binding or a script names one to connect to. */
export async function connect(connection: Connection, named: unknown): Promise<void> {
  if (typeof named === "string") return reconnect(connection, named);
  const { contexts } = connection;
  const offered = await contextChoices(connection, contexts.home);
  const follow = {
    label: "Follow Kubernetes Tools",
    description: "as its context changes",
    value: undefined,
  };
  const picked = await pick<string | undefined>(
    "Choose this workspace's context. Your kubeconfig is not changed.",
    contexts.canFollow ? [follow, ...offered] : offered,
  );
  await contexts.pin(picked);
  const home = picked ?? (await connection.findHome());
  const rule = contexts.activeRule;
  if (rule && rule.context !== home) {
    const news = `The workspace now uses ${home}, but ${rule.pattern} keeps ${rule.context}, as the setting undrift.contexts says.`;
    void tell("information", news);
  }
  await reconnect(connection, home);
}

export async function reconnect(connection: Connection, context?: string): Promise<void> {
  const session = await connection.connect(context);
  if (session) await reportOutcome(session);
}

/** Runs the bundled agent on this machine, once the user knows what it reads. */
export async function observe(connection: Connection, named?: string): Promise<void> {
  const session = connection.sessionOf(named) ?? (await connection.connect(named));
  if (!session) return;
  const { context } = session;
  if (session.isObserving) return void tell("information", `Undrift already observes ${context}.`);
  const { namespaces } = connection;
  const where = namespaces.length > 0 ? listOf(namespaces, 10) : "the namespaces where you may list them";
  const detail = [
    `Undrift will read the Secrets and ConfigMaps of ${where} onto this machine, with your login.`,
    "It holds them in memory until you disconnect, shows no Secret's value, and changes nothing in the cluster.",
  ];
  if (!(await confirm(`Observe ${context} from this machine?`, detail, "Observe"))) return;
  connection.observe(session);
  await reportOutcome(session);
}

/** Says once why the first attempt failed. After that, the tree and the status bar do. */
async function reportOutcome(session: Session): Promise<void> {
  const progress = { location: { viewId: "undrift.status" } };
  const link = await vscode.window.withProgress(progress, () => firstOutcome(session.feed));
  if (!("problem" in link) || session.isClosed) return;
  const offers = link.cause === "no-agent" ? Object.keys(WITH_NO_AGENT) : [];
  void tell("error", link.problem, ...offers).then(
    (offer) => offer && vscode.commands.executeCommand(WITH_NO_AGENT[offer] ?? "", session.context),
  );
}

/** Gives a folder, or a file, a context of its own in the setting `undrift.contexts`. */
export async function pinFolder(connection: Connection, given: unknown): Promise<void> {
  const place = given instanceof vscode.Uri ? given : await pickFolder();
  const root = vscode.workspace.getWorkspaceFolder(place)?.uri;
  if (!root) throw new Error("Only a folder of this workspace can have a context of its own.");
  const pattern = posix.relative(root.path, place.path) || ".";
  const name = pattern === "." ? posix.basename(root.path) : pattern;

  const offered = await contextChoices(connection, connection.contexts.of(place));
  const unpin = {
    label: "Remove the pin",
    description: "use the context of the folder above",
    value: undefined,
  };
  const context = await pick<string | undefined>(
    `Choose the context for the files in ${name}`,
    Object.hasOwn(ownRules(root), pattern) ? [...offered, unpin] : offered,
  );
  await setRule(root, pattern, context);
  const outcome = context ? `now belongs to ${context}` : "is no longer pinned";
  void tell("information", `${name} ${outcome}. See undrift.contexts in the settings.`);
}

/** The kubeconfig's contexts. `preferred` comes first, or else the current one. */
export async function contextChoices(
  connection: Connection,
  preferred: string | undefined,
): Promise<{ label: string; description: string; value: string }[]> {
  const { names, current } = await connection.choices();
  if (names.length === 0) throw new Error("The kubeconfig has no contexts.");
  const first = preferred ?? current;
  return names
    .toSorted((a, b) => Number(b === first) - Number(a === first) || a.localeCompare(b))
    .map((name) => ({ label: name, description: name === first ? "current" : "", value: name }));
}

/** Offers the folders above the active file, nearest first, and then the workspace's own. */
function pickFolder(): Promise<vscode.Uri> {
  const file = vscode.window.activeTextEditor?.document.uri;
  const root = file && vscode.workspace.getWorkspaceFolder(file)?.uri;
  const names = file && root ? posix.relative(root.path, file.path).split("/").slice(0, -1) : [];
  const above = root ? names.map((_, depth) => vscode.Uri.joinPath(root, ...names.slice(0, depth + 1))) : [];
  const choices = [
    ...above.reverse().map((value) => ({ label: vscode.workspace.asRelativePath(value), value })),
    ...(vscode.workspace.workspaceFolders ?? []).map(({ name, uri }) => ({
      label: name,
      description: "the whole workspace folder",
      value: uri,
    })),
  ];
  if (choices.length === 0) throw new Error("Open a folder first.");
  return pick("Choose the folder that belongs to one cluster", choices);
}

function firstOutcome(feed: StatusFeed): Promise<Link> {
  return new Promise((resolve) => {
    const check = (): void => {
      if (feed.link.state === "connecting") return;
      unsubscribe();
      resolve(feed.link);
    };
    const unsubscribe = feed.onChange(check);
    check();
  });
}
