import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { HttpProxyAgent, HttpsProxyAgent } from "hpagent";

export interface HttpPost {
  url: URL;
  contentType: string;
  body: string;
  proxy?: URL;
}

const REQUEST_TIMEOUT_MS = 10_000;

/** The error does not quote the text, since such URLs hold tokens. */
export function parseHttpUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    throw new Error("expected an http or https URL");
  return url;
}

/** Resolves to the status code, and rejects unless that is one of success. It follows no redirect, and reads no reply. */
export function post({ url, contentType, body, proxy }: HttpPost): Promise<number> {
  const [request, ProxyAgent] =
    url.protocol === "https:" ? [httpsRequest, HttpsProxyAgent] : [httpRequest, HttpProxyAgent];
  const options = {
    method: "POST",
    headers: { "content-type": contentType },
    agent: proxy ? new ProxyAgent({ proxy, timeout: REQUEST_TIMEOUT_MS }) : false,
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  };
  return new Promise((resolve, reject) => {
    request(url, options, (reply) => {
      const { statusCode = 0 } = reply;
      if (statusCode >= 200 && statusCode < 300) resolve(statusCode);
      else reject(new Error(`it answered with status ${statusCode}`));
      reply.destroy();
    })
      .on("error", reject)
      .end(body);
  });
}
