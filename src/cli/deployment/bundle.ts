import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { basename, join, relative, sep } from 'node:path'
import type * as Esbuild from 'esbuild'
import { BUILD_HASH } from '../../agent/version'
import { TurnkeepError } from '../../errors'
import { connectorFile } from '../../frontends/bot/outgoing/connector-module'
import { packageFile, packageJson } from '../project/package-files'
import { ownFunctions, ownFunctionsModule } from './own-functions'
import { zodByNamespace } from './zod-imports'

const entry = 'turnkeep:main'

// Only ES modules can be split into chunks, and the CommonJS packages inside them expect these three names.
const commonJsNames = [
  `import{createRequire as __createRequire}from'node:module';`,
  `const require=__createRequire(import.meta.url),__dirname=import.meta.dirname,__filename=import.meta.filename;`,
].join('')

/**
 * Bundles a Functions app around an agent module, as `main.mjs` and one chunk per lazy import, so that an instance
 * parses only the SDKs that it uses. Nothing is written.
 */
export async function bundleApp(
  project: string,
  agentModule: string,
  outdir: string,
  registersItself = false,
): Promise<Esbuild.OutputFile[]> {
  const esbuild = findEsbuild(project)
  try {
    const { outputFiles } = await esbuild.build({
      absWorkingDir: project,
      entryPoints: { main: entry },
      outdir,
      outExtension: { '.js': '.mjs' },
      chunkNames: '[name]-[hash]',
      bundle: true,
      splitting: true,
      format: 'esm',
      platform: 'node',
      target: 'node20',
      minify: true,
      keepNames: true,
      plugins: [
        mainModule(project, agentModule, registersItself),
        turnkeepFromSource(),
        engineInOneChunk(),
        ownFunctions(),
        connectorAlone(),
        zodByNamespace(),
      ],
      logLevel: 'silent',
      write: false,
    })
    return withBuildHash(outputFiles.map(withCommonJsNames))
  } catch (cause) {
    const { errors } = cause as Partial<Esbuild.BuildFailure>
    if (!errors) throw cause
    const details = await esbuild.formatMessages(errors, { kind: 'error' })
    throw new TurnkeepError('build_failed', `The app could not be bundled.\n\n${details.join('').trimEnd()}`, { cause })
  }
}

/** Setting the names up takes time at each start, and most chunks do not use them. */
function withCommonJsNames(file: Esbuild.OutputFile): Esbuild.OutputFile {
  if (/\b(require|__dirname|__filename)\b/.test(file.text))
    file.contents = Buffer.from(`${commonJsNames}\n${file.text}`)
  return file
}

/** The hash is the version of an agent that names none. */
function withBuildHash(files: Esbuild.OutputFile[]): Esbuild.OutputFile[] {
  const hash = files.reduce((all, { contents }) => all.update(contents), createHash('sha256')).digest('hex')
  const line = Buffer.from(`globalThis[Symbol.for('${BUILD_HASH}')]='${hash.slice(0, 12)}';`)
  for (const file of files) if (basename(file.path) === 'main.mjs') file.contents = Buffer.concat([line, file.contents])
  return files
}

function findEsbuild(project: string): typeof Esbuild {
  const load = createRequire(__filename)
  let path: string
  try {
    path = load.resolve('esbuild', { paths: [project, packageFile()] })
  } catch (cause) {
    const message = 'Building needs esbuild. Run "npm install --save-dev esbuild" in your project.'
    throw new TurnkeepError('esbuild_missing', message, { cause })
  }
  return load(path) as typeof Esbuild
}

function mainModule(project: string, agentModule: string, registersItself: boolean): Esbuild.Plugin {
  const path = JSON.stringify(agentModule)
  // A module may register its functions itself. Any other must have a default export, and naming it checks that.
  const mayRegister = registersItself || readFileSync(agentModule, 'utf8').includes('registerFunctions')
  // A CommonJS module that was compiled from an ES module holds its agent one level further down.
  const contents = `
    import { ownFunctions } from '${ownFunctionsModule}'
    import { isAgent } from ${JSON.stringify(packageFile('src/agent/define-agent.ts'))}
    import { registerExportedAgent } from ${JSON.stringify(packageFile('src/functions/exported-agent.ts'))}
    ${mayRegister ? `import * as all from ${path}; const exported = all.default` : `import exported from ${path}`}
    const agent = exported?.default ?? exported ?? {}
    if (isAgent(agent) || Object.keys(agent).length > 0) registerExportedAgent(agent, [...ownFunctions])`
  return {
    name: 'main',
    setup(build) {
      build.onResolve({ filter: /^turnkeep:main$/ }, () => ({ path: 'main', namespace: 'turnkeep' }))
      build.onLoad({ filter: /^main$/, namespace: 'turnkeep' }, () => ({ contents, resolveDir: project }))
    },
  }
}

/** In dist/ every lazy import has become a `require`, which a bundler cannot split on. The sources still have them. */
function turnkeepFromSource(): Esbuild.Plugin {
  const entries = packageJson().exports as Record<string, { default?: string } | undefined>
  return {
    name: 'turnkeep-from-source',
    setup(build) {
      build.onResolve({ filter: /^turnkeep(\/|$)/ }, ({ path }) => {
        if (path === 'turnkeep/testing') return { errors: [{ text: 'Only tests may import turnkeep/testing.' }] }
        const compiled = entries[path.replace('turnkeep', '.')]?.default
        return compiled ? { path: packageFile(compiled.replace(/dist\/(.*)\.js$/, 'src/$1.ts')) } : undefined
      })
    },
  }
}

/**
 * Files share a chunk only if the same lazy imports reach them, which would cut the engine into some sixty chunks, each
 * to be found, read and linked at the start. So each of Turnkeep's own lazy imports is made to reach all of it.
 */
function engineInOneChunk(): Esbuild.Plugin {
  const sources = packageFile('src') + sep
  const shared = ['runtime.ts', 'triggers/http.ts'].map((file) => packageFile('src/functions', file))
  return {
    name: 'engine-in-one-chunk',
    setup(build) {
      build.onResolve({ filter: /^\./ }, ({ kind, importer, resolveDir, path }) =>
        kind === 'dynamic-import' && importer.startsWith(sources)
          ? { path: relative(sources, join(resolveDir, path)), namespace: 'lazy' }
          : undefined,
      )
      build.onLoad({ filter: /./, namespace: 'lazy' }, ({ path }) => ({
        contents: `${shared.map((file) => `import ${JSON.stringify(file)};`).join('')}
          export * from ${JSON.stringify(join(sources, path))}`,
        resolveDir: sources,
      }))
    },
  }
}

function connectorAlone(): Esbuild.Plugin {
  return {
    name: 'connector-alone',
    setup(build) {
      const file = connectorFile()
      if (!file) return
      build.onLoad({ filter: /bot[\\/]outgoing[\\/]connector-module\.ts$/ }, () => ({
        contents: `import * as client from ${JSON.stringify(file)}; export const loadConnector = () => client`,
      }))
    },
  }
}
