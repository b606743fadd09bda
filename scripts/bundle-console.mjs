import { basename, join } from 'node:path'
import { build } from 'esbuild'

/**
 * Bundles the browser app into one JSON file of its assets. The console function requires that file, so it travels
 * with the code into the package and into a bundled deployment.
 */
export async function bundleConsole(root) {
  const outdir = join(root, 'dist/console')
  const { outputFiles } = await build({
    entryPoints: ['app.tsx', 'app.css', 'icon.svg'].map((file) => join(root, 'src/console', file)),
    outdir,
    bundle: true,
    // Signing in is a file of its own, which an app with keys never loads.
    splitting: true,
    format: 'esm',
    target: 'es2023',
    minify: true,
    loader: { '.svg': 'copy' },
    write: false,
  })
  const assets = Object.fromEntries(outputFiles.map(({ path, text }) => [basename(path), text]))
  return { path: join(outdir, 'assets.json'), text: JSON.stringify(assets) }
}
