// A workaround. Given `import { z }`, esbuild keeps all of zod, which is mostly translations, and every instance would
// parse them as it starts. Of a namespace it keeps only what is used. Neither package has a setting for this.
import { readFileSync } from 'node:fs'
import type * as Esbuild from 'esbuild'

const named = /^import \{ z \}(?= from ['"]zod(\/v4)?['"])/m

// This package passes the whole of `z` to a function that reads one member of it.
const openApi = '@hono/zod-openapi'
const ownCopy = '?turnkeep'

export function zodByNamespace(): Esbuild.Plugin {
  return {
    name: 'zod-by-namespace',
    setup(build) {
      // An app that uses the package too gets a copy whose `z` is whole.
      build.onResolve({ filter: new RegExp(`^${openApi}$`) }, async ({ importer, resolveDir, kind }) => {
        if (!/[\\/]src[\\/]http[\\/]openapi\.ts$/.test(importer)) return undefined
        return { path: (await build.resolve(openApi, { resolveDir, kind })).path, suffix: ownCopy }
      })
      build.onLoad({ filter: /\.m?[jt]s$/, namespace: 'file' }, ({ path, suffix }) => {
        const source = readFileSync(path, 'utf8')
        if (!named.test(source)) return undefined
        const narrower = suffix === ownCopy ? 'const z = { ZodType }; import { ZodType }' : 'import * as z'
        return { contents: source.replace(named, narrower), loader: path.endsWith('ts') ? 'ts' : 'js' }
      })
    },
  }
}
