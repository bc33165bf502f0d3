import { once } from "node:events";
import { accessSync, constants } from "node:fs";
import { ClientRequest, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import * as v from "valibot";
import { messageOf, truncate } from "../../util/text";
import { dial } from "../net/dial";
import { proxyFromEnvironment } from "../net/proxy-environment";
import { readKubeconfigFile, type UserEntry, updateAuthProvider } from "./kubeconfig-file";
import { readPem } from "./read-file";

const EXPIRY_MARGIN_MS = 10_000;
const TIMEOUT_MS = 30_000;

const Text = v.fallback(v.string(), "");
const Settings = v.object({
  "idp-issuer-url": Text,
  "idp-certificate-authority": Text,
  "idp-certificate-authority-data": Text,
  "client-id": Text,
  "client-secret": Text,
  "id-token": Text,
  "refresh-token": Text,
});
type Settings = v.InferOutput<typeof Settings>;

const Claims = v.pipe(v.string(), v.parseJson(), v.object({ exp: v.number() }));
const Answer = v.object({ token_endpoint: Text, id_token: Text, refresh_token: Text, error: Text });
type Answer = v.InferOutput<typeof Answer> & { status: number | undefined };

/** Contexts may share a user, and a refresh token may be good for one use only. */
let lastRefresh: Promise<unknown> = Promise.resolve();

/**
 * The `auth-provider` named `oidc`. The library's own cannot refresh, and knows neither the client's secret nor the
 * issuer's CA.
 */
export class OidcLogin {
  #refreshed = "";

  async idToken(user: UserEntry): Promise<string> {
    const known = [v.parse(Settings, user.authProvider.config)["id-token"], this.#refreshed].find(isCurrent);
    if (known) return known;
    const turn = lastRefresh.then(() => refresh(user));
    lastRefresh = turn.catch(() => {});
    this.#refreshed = await turn;
    return this.#refreshed;
  }
}

function isCurrent(token: string): boolean {
  const claims = v.safeParse(Claims, Buffer.from(token.split(".")[1] ?? "", "base64url").toString());
  return claims.success && claims.output.exp * 1000 > Date.now() + EXPIRY_MARGIN_MS;
}

async function refresh({ name, origin = "", authProvider }: UserEntry): Promise<string> {
  // kubectl may have used up the refresh token since the file was read.
  const latest = readKubeconfigFile(origin).users.find((user) => user.name === name)?.authProvider;
  const settings = v.parse(Settings, (latest ?? authProvider).config);
  if (isCurrent(settings["id-token"])) return settings["id-token"];
  const { "idp-issuer-url": issuer, "refresh-token": used } = settings;
  if (!issuer || !used) throw new Error("its id-token has expired, and it cannot be refreshed. Log in again");

  try {
    // A new refresh token that could not be stored would lock kubectl out.
    accessSync(origin, constants.W_OK);
    const { id_token, refresh_token } = await redeem(settings);
    if (refresh_token && refresh_token !== used)
      updateAuthProvider(origin, name, { "id-token": id_token, "refresh-token": refresh_token });
    return id_token;
  } catch (error) {
    throw new Error(`its id-token could not be refreshed at ${issuer}: ${messageOf(error)}`);
  }
}

async function redeem(settings: Settings): Promise<Answer> {
  const { "idp-issuer-url": issuer, "client-id": id, "client-secret": secret } = settings;
  const ca = readPem(
    settings["idp-certificate-authority"] || undefined,
    settings["idp-certificate-authority-data"],
  );
  const discovered = await ask(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`, ca);
  const endpoint = discovered.token_endpoint;
  if (!endpoint) throw new Error(`it answered ${discovered.status}, and named no token_endpoint`);

  const grant = { grant_type: "refresh_token", refresh_token: settings["refresh-token"] };
  const authorization = `Basic ${btoa(`${encodeURIComponent(id)}:${encodeURIComponent(secret)}`)}`;
  let answer = await ask(endpoint, ca, grant, { authorization });
  // Some issuers take the client's name only from the form. kubectl tries in this order too.
  if (answer.status !== 200)
    answer = await ask(endpoint, ca, { ...grant, client_id: id, ...(secret && { client_secret: secret }) });
  if (answer.id_token) return answer;
  throw new Error(
    `it answered ${answer.status} with ${truncate(answer.error, 100) || "no id_token"}. Log in again`,
  );
}

async function ask(
  address: string,
  ca?: string,
  form?: Record<string, string>,
  headers = {},
): Promise<Answer> {
  const [url, signal] = [new URL(address), AbortSignal.timeout(TIMEOUT_MS)];
  const socket = await dial(url, { tls: { ca }, proxy: proxyFromEnvironment(url) }, signal);
  const request = new ClientRequest({
    method: form ? "POST" : "GET",
    path: url.pathname + url.search,
    headers: { host: url.host, "content-type": "application/x-www-form-urlencoded", ...headers },
    createConnection: () => socket,
    signal,
  });
  request.on("error", () => {}).end(form && String(new URLSearchParams(form)));
  const [response] = (await once(request, "response")) as [IncomingMessage];
  const body = await json(response).catch(() => undefined);
  return { ...v.parse(Answer, Object(body)), status: response.statusCode };
}
