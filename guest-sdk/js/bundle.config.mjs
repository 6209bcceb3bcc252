// How jco bundles an agent: with the SDK, with the host's imports left out, and with a table of source lines.

import { writeFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { isAbsolute, relative, resolve } from "node:path";
import { env } from "node:process";

const sdk = (name) => resolve(env.REMIT_SDK, name);
const OWN_GLOBALS =
  "console fetch queueMicrotask setTimeout clearTimeout setInterval clearInterval setImmediate clearImmediate";
// jco's own come with an HTTP client, so a package that merely looks for one of these would import a network.
const ABSENT_GLOBALS = "Blob File Headers ReadableStream Request Response TransformStream WritableStream";
const polyfill = (name) => resolve(env.REMIT_TOOLCHAIN, "node_modules/core-js-pure/actual", name);
// Each is bundled only where the code names it.
const GLOBALS = {
  ...Object.fromEntries(OWN_GLOBALS.split(" ").map((name) => [name, [sdk("globals.ts"), name]])),
  ...Object.fromEntries(ABSENT_GLOBALS.split(" ").map((name) => [name, [sdk("globals.ts"), "absent"]])),
  URL: polyfill("url/index.js"),
  URLSearchParams: polyfill("url-search-params/index.js"),
  structuredClone: polyfill("structured-clone.js"),
};

/** `file:line` by the number of each line of the bundle, but for the SDK's and the bundler's own. */
function places(chunk) {
  const map = new SourceMap(JSON.parse(chunk.map.toString()));
  const found = chunk.code.split("\n").flatMap((text, line) => {
    const { generatedLine, originalSource, originalLine } = map.findEntry(line, text.length);
    return generatedLine === line && originalSource ? [[line + 1, `${originalSource}:${originalLine + 1}`]] : [];
  });
  return JSON.stringify(Object.fromEntries(found));
}

/** A source's path from the project, or from the package that it is in. */
function shown(path) {
  const own = relative(env.REMIT_PROJECT, path);
  const isHidden = own.startsWith(".remit") || path.startsWith(env.REMIT_TOOLCHAIN) || path.includes("\0");
  return isHidden ? "" : own.replace(/.*node_modules\//, "");
}

export default {
  external: (id) => /^(remit|tool|agent|files|memory):[^/]+\//.test(id) && id !== "remit:agent/source",
  transform: { inject: GLOBALS },
  // Comments would name the builder's paths.
  experimental: { attachDebugInfo: "none" },
  output: {
    sourcemap: "inline",
    sourcemapPathTransform: (path, map) => shown(resolve(map, "..", path)),
  },
  onLog(level, log, show) {
    // Only `async` needs the old target that jco sets, and jco's own modules need no source lines.
    if (["TOLERATED_TRANSFORM", "SOURCEMAP_BROKEN"].includes(log.code)) return;
    // jco would take an import that is not there for one of the host's.
    show(log.code === "UNRESOLVED_IMPORT" ? "error" : level, log);
  },
  plugins: [
    {
      name: "remit",
      resolveId: (id) => ({ __proto__: null, remit: sdk("index.ts"), "remit:agent/source": env.REMIT_SOURCE })[id],
      generateBundle(_, bundle) {
        const [chunk] = Object.values(bundle);
        const table = JSON.stringify(places(chunk));
        chunk.code =
          chunk.code.replace(/^\/\/# sourceMappingURL=data:.*$/m, "") +
          `function remitSourceLines() { return ${table}; }`;
        const read = [...this.getModuleIds()].filter((id) => isAbsolute(id) && shown(id));
        writeFileSync(env.REMIT_MODULES, JSON.stringify(read.map((id) => relative(env.REMIT_PROJECT, id))));
      },
    },
  ],
};
