// Transpiles src/ to CommonJS in dist/, file by file, so that `await import()` in the source stays a lazy load.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join, resolve, sep } from 'node:path'
import { build } from 'esbuild'
import { bundleConsole } from './bundle-console.mjs'
import { withCommonJsCopies } from './commonjs-copies.mjs'

const root = resolve(import.meta.dirname, '..')
const dist = join(root, 'dist')
const filesIn = (folder) => (existsSync(folder) ? readdirSync(folder, { recursive: true }) : [])

const compiled = await build({
  entryPoints: filesIn(join(root, 'src'))
    .filter((file) => file.endsWith('.ts') && !file.endsWith('.d.ts') && !file.startsWith(`console${sep}`))
    .map((file) => join(root, 'src', file)),
  outdir: dist,
  outbase: join(root, 'src'),
  format: 'cjs',
  platform: 'node',
  target: 'node20',
  supported: { 'dynamic-import': false },
  write: false,
})
const outputFiles = [...(await withCommonJsCopies(root, compiled.outputFiles)), await bundleConsole(root)]

// Unchanged files are left alone and the rest are swapped in whole, so a host that is starting never reads half a file.
for (const { path, text } of outputFiles) {
  if (existsSync(path) && readFileSync(path, 'utf8') === text) continue
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(`${path}.${process.pid}`, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 })
  renameSync(`${path}.${process.pid}`, path)
}

const written = new Set(outputFiles.map(({ path }) => path))
for (const file of filesIn(dist)) {
  if (file.endsWith('.js') && !written.has(join(dist, file))) rmSync(join(dist, file), { force: true })
}
