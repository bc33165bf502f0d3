import { writeFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import type { Cluster, Context, User } from "@kubernetes/client-node/dist/config_types.js";
import * as v from "valibot";
import { type Document, parseAllDocuments, parseDocument } from "yaml";
import { decodeText } from "../../util/decode";
import { messageOf } from "../../util/text";
import { isRecord } from "../../util/values";
import { CredentialsError } from "../errors";
import { READ_OPTIONS } from "../yaml-options";
import { readLoginFile } from "./read-file";

// The library's own reader refuses a file for one incomplete entry, and drops the fields that are added here.

export interface ClusterEntry extends Cluster {
  /** The extension `client.authentication.k8s.io/exec`, which is passed to an exec plugin. */
  pluginConfig?: unknown;
}

export interface UserEntry extends User {
  impersonateUid?: string;
  impersonateGroups?: string[];
  impersonateExtra?: Record<string, string[]>;
  /** The file that defines the user. */
  origin?: string;
}

export interface KubeconfigFile {
  clusters: ClusterEntry[];
  users: UserEntry[];
  contexts: Context[];
  currentContext: string;
}

const EXEC_EXTENSION = "client.authentication.k8s.io/exec";

const Text = v.pipe(
  v.nullish(v.union([v.string(), v.number(), v.boolean()]), ""),
  v.transform((value) => String(value)),
);
const list = <Item extends v.GenericSchema>(item: Item) => v.nullish(v.array(item), []);
const fields = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.pipe(v.nullish(v.unknown(), {}), v.object(entries));

const ClusterFields = fields({
  server: Text,
  "certificate-authority": Text,
  "certificate-authority-data": Text,
  "insecure-skip-tls-verify": v.nullish(v.boolean(), false),
  "tls-server-name": Text,
  "proxy-url": Text,
  extensions: list(fields({ name: Text, extension: v.optional(v.unknown()) })),
});

const UserFields = fields({
  "client-certificate": Text,
  "client-certificate-data": Text,
  "client-key": Text,
  "client-key-data": Text,
  token: Text,
  tokenFile: Text,
  "token-file": Text,
  username: Text,
  password: Text,
  as: Text,
  "as-uid": Text,
  "as-groups": list(Text),
  "as-user-extra": v.nullish(v.record(v.string(), list(Text)), {}),
  "auth-provider": v.nullish(
    v.object({ name: Text, config: v.nullish(v.record(v.string(), v.unknown()), {}) }),
  ),
  exec: v.optional(v.unknown()),
});

const FileFields = fields({
  "current-context": Text,
  clusters: list(fields({ name: Text, cluster: ClusterFields })),
  users: list(fields({ name: Text, user: UserFields })),
  contexts: list(fields({ name: Text, context: fields({ cluster: Text, user: Text, namespace: Text }) })),
});

/** One file, with its paths made absolute. An entry may be incomplete, which matters only once it is used. */
export function readKubeconfigFile(path: string): KubeconfigFile {
  try {
    const file = v.safeParse(FileFields, documentAt(path).toJS());
    // The library's message would quote the value, which may be a credential.
    if (!file.success) throw new Error(`${v.getDotPath(file.issues[0]) ?? "its content"} has the wrong type`);
    const { clusters, users, contexts, "current-context": currentContext } = file.output;
    return {
      clusters: clusters.map(({ name, cluster }) => clusterOf(name, cluster, path)),
      users: users.map(({ name, user }) => userOf(name, user, path)),
      contexts: contexts.map(({ name, context }) => ({ name, ...context })),
      currentContext,
    };
  } catch (error) {
    throw new CredentialsError(`cannot read the kubeconfig ${path}: ${messageOf(error)}`);
  }
}

/** Changes settings of a user's `auth-provider` in place. The file keeps its comments and its permissions. */
export function updateAuthProvider(path: string, user: string, changes: Record<string, string>): void {
  const document = documentAt(path);
  const index = v.parse(FileFields, document.toJS()).users.findIndex(({ name }) => name === user);
  if (index < 0) throw new Error(`${path} no longer has the user "${user}"`);
  for (const [key, value] of Object.entries(changes))
    document.setIn(["users", index, "user", "auth-provider", "config", key], value);
  writeFileSync(path, document.toString({ lineWidth: 0 }));
}

/** Like kubectl, this reads YAML 1.1 and only the first document. */
function documentAt(path: string): Document {
  const text = decodeText(readLoginFile(path));
  // A pretty error would quote the file.
  const options = { ...READ_OPTIONS, prettyErrors: false, uniqueKeys: false };
  const [document = parseDocument("")] = parseAllDocuments(text, options);
  const [error] = document.errors;
  if (error) throw new Error(`line ${text.slice(0, error.pos[0]).split("\n").length} is not valid YAML`);
  return document;
}

function clusterOf(name: string, cluster: v.InferOutput<typeof ClusterFields>, origin: string): ClusterEntry {
  const { server } = cluster;
  return {
    name,
    server: server && !server.includes("://") ? `http://${server}` : server,
    caFile: beside(origin, cluster["certificate-authority"]),
    caData: cluster["certificate-authority-data"] || undefined,
    skipTLSVerify: cluster["insecure-skip-tls-verify"],
    tlsServerName: cluster["tls-server-name"] || undefined,
    proxyUrl: cluster["proxy-url"] || undefined,
    pluginConfig: cluster.extensions.find((entry) => entry.name === EXEC_EXTENSION)?.extension,
  };
}

function userOf(name: string, user: v.InferOutput<typeof UserFields>, origin: string): UserEntry {
  const tokenFile = beside(origin, user.tokenFile || user["token-file"]);
  const { exec } = user;
  // As in kubectl, a bare name is looked for on PATH, and a path starts at the kubeconfig.
  const command = isRecord(exec) && typeof exec.command === "string" ? exec.command : "";
  return {
    name,
    origin,
    certFile: beside(origin, user["client-certificate"]),
    certData: user["client-certificate-data"],
    keyFile: beside(origin, user["client-key"]),
    keyData: user["client-key-data"],
    token: user.token,
    username: user.username,
    password: user.password,
    authProvider: tokenFile ? { name: "tokenFile", config: { tokenFile } } : user["auth-provider"],
    exec:
      isRecord(exec) && basename(command) !== command ? { ...exec, command: beside(origin, command) } : exec,
    impersonateUser: user.as,
    impersonateUid: user["as-uid"],
    impersonateGroups: user["as-groups"],
    impersonateExtra: user["as-user-extra"],
  };
}

function beside(origin: string, path: string): string | undefined {
  return path ? resolve(dirname(origin), path) : undefined;
}
