import { member, parseJson } from "../../../../util/interpreter/json";
import { readFilterExpression } from "../../fields/filter-expression";
import { readKeyRef } from "../../fields/references";
import type { SpecField } from "../../fields/spec-field";
import type { SourceType } from "../../interfaces/source-type";
import { headersOf } from "../webhook/payload";
import { isSameSecret } from "../webhook/secret";
import { checkWebhookConflict, readEndpoint } from "../webhook/spec";
import { type ForgeSpec, ownerAt, readApiUrl, readHookUrl, readTexts, UNSIGNED } from "./forge";
import { ForgeListener } from "./listener";

/** Argo Events names them after the fields of GitLab's Go client. `TagPushEvents` is `tag_push_events` in the API. */
const EVENTS = [
  "PushEvents",
  "TagPushEvents",
  "MergeRequestsEvents",
  "IssuesEvents",
  "ConfidentialIssuesEvents",
  "NoteEvents",
  "ConfidentialNoteEvents",
  "JobEvents",
  "PipelineEvents",
  "WikiPageEvents",
  "EmojiEvents",
  "DeploymentEvents",
  "ReleasesEvents",
  "ResourceAccessTokenEvents",
];

/** Emits an event for each delivery of a GitLab webhook. */
export const gitlabSource: SourceType<ForgeSpec> = {
  name: "gitlab",
  read: readGitlab,
  checkConflict: (earlier, event, block) => checkWebhookConflict(earlier, event, block.at("webhook")),
  start: (events, context) => new ForgeListener(context, events),
};

function readGitlab(field: SpecField): ForgeSpec {
  const gitlab = field.members(
    "webhook",
    "secretToken",
    "projects",
    "groups",
    "events",
    "accessToken",
    "gitlabBaseURL",
    "enableSSLVerification",
    "deleteHookOnFinish",
    "filter",
    "metadata",
    "projectID",
  );
  const endpoint = readEndpoint(gitlab.webhook.required());
  const secret = readKeyRef(gitlab.secretToken.whenAbsent(UNSIGNED), "Secret");
  const url = readHookUrl(gitlab.webhook, endpoint);
  const token = readKeyRef(gitlab.accessToken.whenAbsent("no hook is registered"), "Secret");
  const registers = url && token;
  const base = readApiUrl(registers ? gitlab.gitlabBaseURL.required() : gitlab.gitlabBaseURL);
  // The events matter only to a hook that is registered here.
  const events = registers
    ? gitlab.events.nonEmptyItems().map((item) => item.choice(...EVENTS))
    : gitlab.events.items().map((item) => item.describe({ values: EVENTS }).text());
  const projects = readTexts(gitlab.projects.items());
  const onlyProject = gitlab.projectID.text();
  if (projects.length === 0 && onlyProject) projects.push(onlyProject);
  const owners = [
    ...projects.map((name) => ownerAt("projects", name)),
    ...readTexts(gitlab.groups.items()).map((name) => ownerAt("groups", name)),
  ];
  const settings: [string, boolean][] = [
    ...EVENTS.map((name): [string, boolean] => [
      name.replace(/\B[A-Z]/g, "_$&").toLowerCase(),
      events.includes(name),
    ]),
    [
      "enable_ssl_verification",
      gitlab.enableSSLVerification.whenAbsent("GitLab accepts any certificate").flag(),
    ],
  ];
  const deletesOnFinish = gitlab.deleteHookOnFinish.flag();

  return {
    ...endpoint,
    expression: readFilterExpression(gitlab.filter, ["body", "headers"]),
    signature: secret && {
      secret,
      isValid: (request, _, value) => isSameSecret(request.header("x-gitlab-token"), value),
    },
    payloadOf: (request, body) => ({
      headers: headersOf(request.rawHeaders, "x-gitlab-token"),
      body: parseJson(String(body)),
    }),
    httpHost: registers ? base?.host : undefined,
    hooks:
      registers && base
        ? {
            api: base.pathname.endsWith("/api/v4/") ? base : new URL("api/v4/", base),
            owners,
            url,
            secret,
            deletesOnFinish,
            updateMethod: "PUT",
            logIn: async (readKey) => ({ "private-token": await readKey(token) }),
            urlOf: (hook) => member(hook, "url"),
            // An older GitLab lacks some settings.
            isCurrent: (hook) => settings.every(([key, isOn]) => (member(hook, key) ?? isOn) === isOn),
            bodyFor: (value) => ({ url, ...Object.fromEntries(settings), ...(value && { token: value }) }),
          }
        : undefined,
  };
}
