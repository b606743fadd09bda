import { matchRoute } from '../../src/cli/local-host/route-match'

export interface CallOptions {
  token?: string
  /** Whether the caller holds the function's key. */
  key?: boolean
  body?: unknown
  headers?: Record<string, string>
}

/**
 * An exported agent's HTTP functions in this process, in memory, behind a stand-in for the platform. Unlike the local
 * host, that asks for the key of each function that was registered with one. A function in the agent's
 * place is given the package, to register by itself.
 */
export function registeredApp(agent: object, settings: object = {}, ownFunctions: object[] = []) {
  const functions = []
  const logs = []
  const keep = (line) => logs.push(JSON.parse(line))
  const core = {
    setProgrammingModel() {},
    log() {},
    registerHook() {},
    registerFunction: ({ name, bindings }, handler) =>
      functions.push({
        ...(Object.values(bindings).find(({ type }) => type.endsWith('Trigger')) as object),
        name,
        handler,
      }),
  }
  const environment = process.env
  const spies = (['warn', 'error'] as const).map((level) => jest.spyOn(console, level).mockImplementation(keep))
  process.env = { FUNCTIONS_CORETOOLS_ENVIRONMENT: 'true', STORAGE_PROVIDER: 'memory', ...settings }
  // Each app registers once, in modules of its own.
  jest.resetModules()
  jest.doMock('@azure/functions-core', () => core, { virtual: true })
  const { HttpRequest } = jest.requireActual('@azure/functions')
  try {
    if (typeof agent === 'function') agent(jest.requireActual('../../src/index'))
    else jest.requireActual('../../src/functions/exported-agent').registerExportedAgent(agent, ownFunctions)
  } finally {
    process.env = environment
    for (const spy of spies) spy.mockRestore()
  }

  async function call(method: string, path: string, { token, key, body, headers }: CallOptions = {}) {
    const url = new URL(`http://127.0.0.1/prefix${path}`)
    const paramsFor = ({ route }) => route && matchRoute(`prefix/${route}`, url.pathname)
    const target = functions.find((each) => paramsFor(each) && each.methods.includes(method))
    if (!target) throw new Error(`No function takes ${method} ${path}.`)
    if (target.authLevel !== 'anonymous' && !key) return { status: 401, body: '' }
    const request = new HttpRequest({
      ...{
        method,
        url: url.href,
        params: paramsFor(target),
        body: { string: Buffer.isBuffer(body) ? String(body) : JSON.stringify(body) },
      },
      headers: { ...headers, ...(token && { authorization: `Bearer ${token}` }) },
    })
    const answer = await target.handler(request, { info: keep, warn: keep, error: keep })
    const text = await new Response(answer.body).text()
    const json = /json/.test(answer.headers.get('content-type')) ? JSON.parse(text) : undefined
    return { status: answer.status, headers: answer.headers, body: text, json }
  }

  return { functions, logs, call }
}
