// Reads what a build offers from the outside, in the same way for a release and for today's build.
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'

/** The functions that an exported agent gets. */
export function functionsOf(packageFolder: string) {
  const env = { AzureWebJobsStorage: 'UseDevelopmentStorage=true' }
  const script = join(__dirname, 'preloads', 'triggers.cjs')
  const triggers = JSON.parse(String(execFileSync(process.execPath, [script], { cwd: packageFolder, env })))
  return Object.keys(triggers).map((name) => {
    const { type, route, methods, authLevel, queueName, connection, schedule } = triggers[name]
    return { name, type, route, methods, authLevel, queueName, connection, schedule }
  })
}

/** For each operation of an OpenAPI document: the parameters and body fields that it takes, and those that it needs. */
export function operationsOf(document) {
  const resolved = (node) =>
    node?.$ref
      ?.split('/')
      .slice(1)
      .reduce((at, key) => at[key], document) ?? node
  const operations: Record<string, { takes: string[]; needs: string[] }> = {}
  for (const path of Object.keys(document.paths)) {
    const { parameters: shared = [], ...methods } = document.paths[path]
    for (const method of Object.keys(methods)) {
      const { parameters = [], requestBody } = methods[method]
      const body = resolved(resolved(requestBody)?.content['application/json']?.schema)
      const inputs = [
        ...[...shared, ...parameters].map(resolved).filter((parameter) => parameter.in !== 'path'),
        ...Object.keys(body?.properties ?? {}).map((name) => ({
          in: 'body',
          name,
          required: body.required?.includes(name),
        })),
      ]
      const nameOf = (input) => `${input.in} ${input.in === 'header' ? input.name.toLowerCase() : input.name}`
      // No caller sees the name of a path's parameter.
      const address = `${document.servers?.[0].url ?? ''}${path}`.replace(/\{\w+\}/g, '{}')
      operations[`${method.toUpperCase()} ${address}`] = {
        takes: inputs.map(nameOf),
        needs: inputs.filter(({ required }) => required).map(nameOf),
      }
    }
  }
  return operations
}
