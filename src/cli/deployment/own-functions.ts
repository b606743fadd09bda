import type * as Esbuild from 'esbuild'

export const ownFunctionsModule = 'turnkeep:own-functions'

// `@azure/functions` cannot list what an app has registered, but hands all of it to this module of the worker's.
const core = '@azure/functions-core'

const recordingCore = `
  const core = require('${core}')
  const { ownFunctions } = require('${ownFunctionsModule}')
  module.exports = {
    ...core,
    registerFunction(metadata, handler) {
      const trigger = Object.values(metadata.bindings).find(({ type }) => /trigger$/i.test(type)) ?? {}
      ownFunctions.push({ name: metadata.name, trigger })
      return core.registerFunction(metadata, handler)
    },
  }`

/** Lets the entry point see which functions the agent's module has registered, so that it adds none that collides. */
export function ownFunctions(): Esbuild.Plugin {
  const namespace = 'own-functions'
  return {
    name: namespace,
    setup(build) {
      build.onResolve({ filter: new RegExp(`^(${core}|${ownFunctionsModule})$`) }, ({ path, namespace: importer }) =>
        path === core && importer === namespace ? { path, external: true } : { path, namespace },
      )
      build.onLoad({ filter: /./, namespace }, ({ path }) => ({
        contents: path === core ? recordingCore : 'export const ownFunctions = []',
      }))
    },
  }
}
