import { copyFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const executable = { js: "#!/usr/bin/env node" };
const webview = { platform: "browser", format: "iife", target: "chrome120" };

const bundles = [
  { entry: "agent/main.ts", outfile: "dist/agent.js", banner: executable },
  { entry: "agent/cli/main.ts", outfile: "dist/cli.js", banner: executable },
  { entry: "extension/main.ts", outfile: "dist/extension.js" },
  { entry: "extension/rates/webview/main.ts", outfile: "dist/webview/main.js", ...webview },
  { entry: "extension/rates/webview/style.css", outfile: "dist/webview/style.css", ...webview },
  { entry: "shared/features/trigger/sandbox/worker.ts", outfile: "dist/script-worker.js" },
  { entry: "shared/rates/audit/decode-log.ts", outfile: "dist/decode-log.js" },
];

/**
 * KubeConfig imports the library's generated client and node-fetch for two methods that we never call:
 * `makeApiClient` and `applyToFetchOptions`. Loading them would cost the agent a fifth of its memory.
 */
const withoutGeneratedClient = {
  name: "without-generated-client",
  setup(bundler) {
    bundler.onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch)$/ }, ({ path, importer }) =>
      /client-node.dist.config\.js$/.test(importer) ? { path, namespace: "left-out" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "left-out" }, () => ({
      contents: `function leftOut() { throw new Error("scripts/build.mjs leaves this out of the bundle"); }
        export { leftOut as createConfiguration, leftOut as ServerConfiguration, leftOut as Headers };`,
    }));
  },
};

/** The tables for decoding audit logs are larger than the rest of a client, which loads them only to read a log. */
const withoutLogDecoder = {
  name: "without-log-decoder",
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/decode-log$/ }, () => ({ path: "./decode-log.js", external: true }));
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
      mainFields: ["module", "main"],
      // `ws` works without its two optional native modules.
      external: ["vscode", "bufferutil", "utf-8-validate"],
      // V8 keeps a script's text in memory, so a smaller bundle is a smaller agent.
      minify: !process.argv.includes("--debug"),
      sourcemap: true,
      plugins: [withoutGeneratedClient, withoutLogDecoder],
      logLevel: "warning",
      ...options,
    }),
  ),
);
await copyFile(`${root}/node_modules/wasmoon/dist/glue.wasm`, `${root}/dist/lua.wasm`);
