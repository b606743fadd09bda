import { existsSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import type * as Esbuild from 'esbuild'
import { TurnkeepError } from '../../errors'
import { packageFile, packageJson } from '../project/package-files'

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
export async function bundleApp(project: string, agentModule: string, outdir: string): Promise<Esbuild.OutputFile[]> {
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
      banner: { js: commonJsNames },
      // The Functions worker supplies this module.
      external: ['@azure/functions-core'],
      plugins: [mainModule(project, agentModule), turnkeepFromSource(), connectorAlone(), zodByNamespace()],
      logLevel: 'silent',
      write: false,
    })
    return outputFiles
  } catch (cause) {
    const { errors } = cause as Partial<Esbuild.BuildFailure>
    if (!errors) throw cause
    const details = await esbuild.formatMessages(errors, { kind: 'error' })
    throw new TurnkeepError('build_failed', `The app could not be bundled.\n\n${details.join('').trimEnd()}`, { cause })
  }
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

function mainModule(project: string, agentModule: string): Esbuild.Plugin {
  const path = JSON.stringify(agentModule)
  // A module may register its functions itself. Any other must have a default export, and naming it checks that.
  const mayRegister = readFileSync(agentModule, 'utf8').includes('registerFunctions')
  // A CommonJS module that was compiled from an ES module holds its agent one level further down.
  // Left alone, V8 lets the heap grow to four times what is live before it collects, which a small instance cannot hold.
  // Changing a flag makes V8 reject Node's cached code, so that waits a second for the start. Waiting much longer
  // would let a busy instance collect first, and choose its next limit by the old rule.
  const contents = `
    import { registerFunctions } from 'turnkeep'
    ${mayRegister ? `import * as all from ${path}; const exported = all.default` : `import exported from ${path}`}
    const agent = exported?.default ?? exported ?? {}
    if (Object.keys(agent).length > 0) registerFunctions(agent)
    setTimeout(async () => (await import('node:v8')).setFlagsFromString('--heap-growing-percent=50'), 1000).unref()`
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
        const compiled = entries[path.replace('turnkeep', '.')]?.default
        return compiled ? { path: packageFile(compiled.replace(/dist\/(.*)\.js$/, 'src/$1.ts')) } : undefined
      })
    },
  }
}

/** src/frontends/bot/outgoing/connector-module.ts finds one file of the Agents SDK at run time, which a bundler cannot follow. */
function connectorAlone(): Esbuild.Plugin {
  return {
    name: 'connector-alone',
    setup(build) {
      build.onLoad({ filter: /frontends[\\/]bot[\\/]outgoing[\\/]connector-module\.ts$/ }, ({ path }) => {
        const resolveDir = dirname(createRequire(path).resolve('@microsoft/agents-hosting/package.json'))
        const client = './dist/src/connector-client/connectorClient.js'
        if (!existsSync(join(resolveDir, client))) return undefined
        return { contents: `export { ConnectorClient } from '${client}'`, resolveDir }
      })
    },
  }
}

/** Given `import { z }`, esbuild keeps all of zod, which is mostly translations. Of a namespace it keeps what is used. */
function zodByNamespace(): Esbuild.Plugin {
  const named = /^import \{ z \}(?= from ['"]zod(\/v4)?['"])/m
  return {
    name: 'zod-by-namespace',
    setup(build) {
      build.onLoad({ filter: /\.m?[jt]s$/, namespace: 'file' }, ({ path }) => {
        const source = readFileSync(path, 'utf8')
        if (!named.test(source)) return undefined
        return { contents: source.replace(named, 'import * as z'), loader: path.endsWith('ts') ? 'ts' : 'js' }
      })
    },
  }
}
