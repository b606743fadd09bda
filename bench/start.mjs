// `npm run bench`: compiles the product, then runs the benchmark's TypeScript. A process that it forks runs one job.
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { transformSync } from 'esbuild'
import { addHook } from 'pirates'

// As in dist/, a lazy import becomes a `require`. jiti would give the second of two overlapping ones an empty module.
const options = { loader: 'ts', format: 'cjs', target: 'node20', supported: { 'dynamic-import': false } }
// As in the tests, `turnkeep` means the sources. Otherwise a measure would mix two copies of the product.
const fromSources = (_all, entry = '') => `require(${JSON.stringify(join(import.meta.dirname, '../src', entry))})`
addHook((source) => transformSync(source, options).code.replace(/require\("turnkeep(\/\w+)?"\)/g, fromSources), {
  exts: ['.ts'],
})

if (!process.send) await import('../scripts/compile.mjs')
await createRequire(import.meta.url)(process.send ? './job.ts' : './main.ts').main()
