// Jest cannot `require` an ES module, so the packages that an agent's test reaches and that ship as nothing else get a
// CommonJS copy. "imports" in package.json gives it only to loaders that need it: Node and bundlers get the package.
import { join } from 'node:path'
import { build } from 'esbuild'

const required = /\brequire\("((?:ai|devalue|p-map|@ai-sdk\/(?:mcp|provider-utils))(?:\/[^"]+)?)"\)/g

/** Zod stays outside, shared with the agent. The AI SDK names one of its files by the ES module's extension. */
const zodAsCommonJs = {
  name: 'zod-as-commonjs',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^zod(\/|$)/ }, ({ path }) => ({
      path: path.replace(/\.js$/, '.cjs'),
      external: true,
    })),
}

/** The compiled files, pointed at `#commonjs/<package>`, and the copies. */
export async function withCommonJsCopies(root, files) {
  const names = new Set(files.flatMap(({ text }) => [...text.matchAll(required)].map(([, name]) => name)))
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: Object.fromEntries([...names].map((name) => [name, name])),
    outdir: join(root, 'dist', 'commonjs'),
    bundle: true,
    format: 'cjs',
    platform: 'node',
    target: 'node20',
    plugins: [zodAsCommonJs],
    write: false,
  })
  const pointed = files.map(({ path, text }) => ({ path, text: text.replace(required, 'require("#commonjs/$1")') }))
  return [...pointed, ...outputFiles]
}
