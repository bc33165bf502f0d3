import { copyFile, readFile } from "node:fs/promises";
import { basename, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const executable = { js: "#!/usr/bin/env node" };
const webview = { platform: "browser", format: "iife", target: "chrome120" };

const agentFiles = JSON.parse(await readFile(`${root}/shared/install/chart/agent-files.json`, "utf8"));

/** Files that a program loads only when it needs them. Decoding audit logs takes tables larger than a client. */
const separateFiles = [
  ...agentFiles.filter(({ name, from }) => name !== "agent.js" && from.endsWith(".ts")),
  { name: "decode-log.js", from: "shared/rates/audit/decode-log.ts" },
];

const bundles = [
  { entry: "agent/main.ts", outfile: "dist/agent.js", banner: executable },
  { entry: "agent/cli/main.ts", outfile: "dist/cli.js", banner: executable },
  { entry: "extension/main.ts", outfile: "dist/extension.js" },
  { entry: "extension/render/worker.ts", outfile: "dist/render-worker.js" },
  { entry: "extension/rates/webview/main.ts", outfile: "dist/webview/main.js", ...webview },
  { entry: "extension/rates/webview/style.css", outfile: "dist/webview/style.css", ...webview },
  ...separateFiles.map(({ name, from }) => ({ entry: from, outfile: `dist/${name}` })),
];

/**
 * KubeConfig imports the library's generated client, a YAML parser, an OIDC client and proxy agents, for methods
 * that we never call. Loading them would cost the agent a fifth of its memory.
 */
const withoutGeneratedClient = {
  name: "without-generated-client",
  setup(bundler) {
    const filter = /^(\.\/gen\/index\.js|node-fetch|js-yaml|openid-client|socks-proxy-agent)$/;
    bundler.onResolve({ filter }, ({ path, importer }) =>
      /client-node.dist.(config|oidc_auth)\.js$/.test(importer) ? { path, namespace: "left-out" } : undefined,
    );
    const names = [
      "default",
      "createConfiguration",
      "ServerConfiguration",
      "Headers",
      "SocksProxyAgent",
      "discovery",
      "refreshTokenGrant",
    ];
    bundler.onLoad({ filter: /./, namespace: "left-out" }, () => ({
      contents: `function leftOut() { throw new Error("scripts/build.mjs leaves this out of the bundle"); }
        export { ${names.map((name) => `leftOut as ${name}`).join()} };`,
    }));
  },
};

/** Libraries that many runs never use. The agent in a pod reads no YAML, and has no proxy and no login plugin. */
const RARELY_USED = [
  // Our own, as shared/template/functions.ts imports it.
  "./sprig",
  "@eslint-community/regexpp",
  "croner",
  "hpagent",
  "js-yaml",
  "jsonpath-plus",
  "re2js",
  "socks",
  "socks-proxy-agent",
  "yaml",
];

/**
 * Runs such a library when one of its exports is first read, and not at the start. esbuild reads an import as a
 * property at each use, and a property that the stand-in lacks comes from its prototype.
 */
const loadedOnFirstUse = {
  name: "loaded-on-first-use",
  setup(bundler) {
    const filter = new RegExp(`^(${RARELY_USED.join("|")})$`);
    bundler.onResolve({ filter }, ({ path, kind, resolveDir }) =>
      kind === "import-statement"
        ? { path, namespace: "on-first-use", pluginData: resolveDir, sideEffects: false }
        : undefined,
    );
    bundler.onLoad({ filter, namespace: "on-first-use" }, ({ path, pluginData }) => ({
      resolveDir: pluginData,
      contents: `module.exports = Object.create(new Proxy({}, {
        get(_, name, standIn) {
          if (name === "__esModule") return false;
          const value = require(${JSON.stringify(path)})[name];
          Object.defineProperty(standIn, name, { value });
          return value;
        },
      }));`,
    }));
  },
};

/** The index of prom-client also loads OpenTelemetry, `node:cluster` and collectors, none of which we use. */
const withoutUnusedMetrics = {
  name: "without-unused-metrics",
  setup(bundler) {
    bundler.onLoad({ filter: /prom-client.index\.js$/ }, () => ({
      contents: ["Registry", "Counter", "Gauge"]
        .map((name) => `export { default as ${name} } from "./lib/${name.toLowerCase()}";`)
        .join("\n"),
    }));
  },
};

/** An `sqs` source must never get the agent's own AWS identity, so the code that would find one is not shipped. */
const withoutAwsCredentialChain = {
  name: "without-aws-credential-chain",
  setup(bundler) {
    bundler.onLoad({ filter: /@aws-sdk.credential-provider-node.dist-\w+.index\.js$/ }, () => ({
      contents: `export const defaultProvider = () => async () => {
        throw new Error("scripts/build.mjs leaves the default credential chain out of the bundle");
      };`,
    }));
  },
};

/** An import of the source of a separate file loads that file from beside the program. */
const withoutSeparateFiles = {
  name: "without-separate-files",
  setup(bundler) {
    const filter = new RegExp(
      `^\\..*/(${separateFiles.map(({ from }) => basename(from, ".ts")).join("|")})$`,
    );
    bundler.onResolve({ filter }, ({ path, resolveDir }) => {
      const file = separateFiles.find(
        ({ from }) => resolve(root, from) === resolve(resolveDir, `${path}.ts`),
      );
      return file && { path: `./${file.name}`, external: true };
    });
  },
};

await Promise.all(
  bundles.map(({ entry, ...options }) =>
    build({
      absWorkingDir: root,
      entryPoints: [entry],
      bundle: true,
      platform: "node",
      format: "cjs",
      target: "node20",
      // `require` loads a separate file without starting Node's loader of ES modules.
      supported: { "dynamic-import": false },
      mainFields: ["module", "main"],
      // `ws` works without its two optional native modules.
      external: ["vscode", "bufferutil", "utf-8-validate"],
      // V8 keeps a script's text in memory, so a smaller bundle is a smaller agent.
      minify: !process.argv.includes("--debug"),
      sourcemap: true,
      plugins: [
        withoutGeneratedClient,
        withoutUnusedMetrics,
        withoutAwsCredentialChain,
        loadedOnFirstUse,
        withoutSeparateFiles,
      ],
      logLevel: "warning",
      ...options,
    }),
  ),
);
for (const { name, from } of agentFiles) {
  if (!from.endsWith(".ts")) await copyFile(`${root}/${from}`, `${root}/dist/${name}`);
}
