import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { httpFunctions, routesOf } from '../../src/functions/http-functions'
import { startConnector } from './connector'
import { startHost, waitFor, type HostOptions } from './host'
import { startModelServer } from './model-server'

/** Starts a host, and checks that its first reply needs no other function's routes, and no code that describes them. */
export async function expectLeanFirstReply(options: HostOptions = {}) {
  // These agents have no workflows and serve no other agents, so they never load those routes.
  const others = await Promise.all(
    httpFunctions.filter(({ name }) => !/^(messages|tasks|a2a|mcp)/.test(name)).map(routesOf),
  )
  const marks = [...others.map(({ routes }) => JSON.stringify(routes[0].summary)), 'openAPIRegistry']
  const [model, connector] = await Promise.all([startModelServer(), startConnector()])
  const NODE_OPTIONS = `--require "${join(__dirname, 'list-scripts.js')}"`
  const host = await startHost({ ...options, settings: { ...model.settings, NODE_OPTIONS } })
  async function loadedMarks() {
    const asked = host.events('scripts').length
    host.child.kill('SIGUSR2')
    const { urls } = await waitFor(() => host.events('scripts')[asked], 'the list of scripts')
    const code = urls.map((url) => readFileSync(fileURLToPath(url), 'utf8')).join()
    return marks.filter((mark) => code.includes(mark))
  }
  try {
    await host.post('/api/messages', connector.activity('chat', 'hello'))
    expect(await connector.waitForMessages('chat')).toMatchObject([{ text: 'Echo: hello' }])
    expect(await loadedMarks()).toEqual([])
    // This loads every route, which shows that the marks can be found.
    expect((await host.get('/api/openapi.json')).status).toBe(200)
    expect(await loadedMarks()).toEqual(marks)
  } finally {
    await Promise.all([host.kill(), model.stop(), connector.stop()])
  }
}
