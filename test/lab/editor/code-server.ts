import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { LOOPBACK, listen } from "../ports";
import { Child } from "../processes";
import { condaPackage, findProgram } from "../programs";
import type { Scene } from "../scene";
import { until } from "../wait";
import { createProfile, editorEnvironment } from "./profile";

const CODE_SERVER = "code-server=4.114.0";

/** The command that runs code-server, which is fetched if it is not on PATH. */
export async function findCodeServer() {
  const own = findProgram("code-server");
  if (own) return [own];
  const prefix = await condaPackage(CODE_SERVER, "put code-server on PATH");
  // The package's own launcher would take any `node` on PATH, and splits arguments at spaces.
  return [join(prefix, "bin/node"), join(prefix, "share/code-server/out/node/entry.js")];
}

/**
 * Starts VS Code as a web server on loopback. Gives a secret address that logs in and opens the workspace.
 * A scene with a `vsix` gets that package in place of a copy of the built extension.
 * `payload` holds paths by VS Code's names for them: `openFile`, `extensionDevelopmentPath` and so on.
 */
export async function startCodeServer(scene: Scene, payload: Record<string, string>, env = {}) {
  const [command, ...entry] = await findCodeServer();
  const { directory, workspace } = scene;
  const password = randomUUID();
  const profile = createProfile(scene, { withExtension: !payload.extensionDevelopmentPath && !scene.vsix });
  const quiet = ["--disable-telemetry", "--disable-update-check", "--disable-proxy"];
  const home = { HOME: directory, TMPDIR: directory, XDG_CONFIG_HOME: directory, XDG_DATA_HOME: directory };
  const options = {
    cwd: directory,
    env: { ...editorEnvironment(scene), ...home, EXTENSIONS_GALLERY: "{}", PASSWORD: password, ...env },
  };
  const run = (...args) => new Child(command, [...entry, ...profile.args, ...args], options);
  if (scene.vsix) await run("--install-extension", scene.vsix).succeeded();
  const child = run(...quiet, "--bind-addr", `${LOOPBACK}:0`);
  scene.lab.defer(() => child.kill());

  const findPort = () => {
    child.assertRunning();
    return /listening on http:\S+:(\d+)/.exec(child.lines.join("\n"))?.[1];
  };
  const port = Number(await until(findPort, { timeout: 120_000 }));
  const landing = (host) => {
    const uris = Object.entries(payload).map(([name, path]) => [
      name,
      `vscode-remote://${host}${encodeURI(path)}`,
    ]);
    const opened = scene.workspaceFile ? { workspace: scene.workspaceFile } : { folder: workspace };
    return `/?${new URLSearchParams({ ...opened, payload: JSON.stringify(uris) })}`;
  };
  const door = createDoor(port, await logIn(port, password), landing);
  scene.lab.defer(() => door.server.close().closeAllConnections());
  return `http://${LOOPBACK}:${await listen(door.server)}${door.path}`;
}

async function logIn(port: number, password: string) {
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  const login = request({ host: LOOPBACK, port, method: "POST", path: "/login", headers });
  const [reply] = await once(login.end(`password=${password}`), "response");
  const cookie = reply.resume().headers["set-cookie"];
  if (!cookie) throw new Error(`code-server refused its own password (${reply.statusCode}).`);
  return cookie;
}

/**
 * The editor has a terminal, so it needs a password, but code-server takes one only from a form.
 * This passes everything on to it, except for one secret path, which hands out the session's cookie.
 */
function createDoor(port: number, cookie: string[], landing: (host: string) => string) {
  const path = `/enter/${randomUUID()}`;
  const server = createServer((incoming, reply) => {
    const { url, method, headers } = incoming;
    if (url === path)
      return void reply.writeHead(302, { "set-cookie": cookie, location: landing(headers.host) }).end();
    const outgoing = request({ host: LOOPBACK, port, path: url, method, headers }, (answer) => {
      pipeline(answer, reply.writeHead(answer.statusCode, answer.headers), () => {});
    });
    incoming.pipe(outgoing.on("error", () => reply.destroy()));
  });
  server.on("upgrade", ({ url, headers }, socket, head) => {
    const upstream = connect({ host: LOOPBACK, port, noDelay: true });
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(Buffer.concat([Buffer.from(`GET ${url} HTTP/1.1\r\n${lines.join("")}\r\n`), head]));
    pipeline(socket, upstream, socket, () => {});
  });
  return { server, path };
}
