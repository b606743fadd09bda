// Where a dependency has no public way, Turnkeep leans on its insides. A failure here says which of those has changed.
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { AttachmentDownloader, CloudAdapter } from '@microsoft/agents-hosting'
import { build } from 'esbuild'
import { zodByNamespace } from '../../src/cli/deployment/zod-imports'
import { connectorFile } from '../../src/frontends/bot/outgoing/connector-module'

const root = join(__dirname, '../..')
const inNode = (script: string) =>
  JSON.parse(
    execFileSync(process.execPath, ['-p', `JSON.stringify((() => { ${script} })())`], { cwd: root, encoding: 'utf8' }),
  )

describe('agents-sdk/adapter.ts', () => {
  const methods = [CloudAdapter, Object.getPrototypeOf(CloudAdapter)].flatMap(({ prototype }) =>
    Object.entries(Object.getOwnPropertyDescriptors(prototype)).flatMap(([name, { value }]) =>
      value && name !== 'constructor' ? [[name, String(value)]] : [],
    ),
  )
  const methodsWith = (pattern: RegExp) =>
    methods
      .filter(([, source]) => pattern.test(source))
      .map(([name]) => name)
      .sort()

  test('the adapter makes its clients only in the methods that are replaced', () => {
    expect(methodsWith(/(ConnectorClient|UserTokenClient)\.create|new \S*(ConnectorClient|UserTokenClient)\(/)).toEqual(
      ['createConnectorClient', 'createConnectorClientWithIdentity', 'createUserTokenClient'],
    )
  })

  test('every way into a turn passes through runMiddleware', () => {
    expect(methodsWith(/this\.runMiddleware\(/)).toEqual(
      methodsWith(/new \S*TurnContext\(|this\.createTurnContext\(/).filter((name) => name !== 'createTurnContext'),
    )
    expect(methodsWith(/this\.runMiddleware\(/).length).toBeGreaterThan(2)
  })

  test("the SDK's own error handler can be told from a bot's, and its downloader's tokens can be withheld", () => {
    const [one, another] = [1, 2].map(() => new CloudAdapter({ clientId: 'bot' }))
    expect(String(one.onTurnError)).toMatch(/sendActivity/)
    expect(String(one.onTurnError)).toBe(String(another.onTurnError))
    expect(String(AttachmentDownloader)).toContain('.getTokenProviderFromActivity(')
  })
})

test('bot/outgoing/connector-module.ts: the connector client has a file of its own, which loads no MSAL', () => {
  const found = inNode(`
    const { ConnectorClient } = require(${JSON.stringify(connectorFile())})
    const msal = () => Object.keys(require.cache).some((path) => path.includes('msal'))
    const alone = msal()
    const same = ConnectorClient === require('@microsoft/agents-hosting').ConnectorClient
    return { alone, same, whole: msal(), sends: typeof ConnectorClient.prototype.executeRequest }`)
  expect(found).toEqual({ alone: false, same: true, whole: true, sends: 'function' })
})

test("deployment/zod-imports.ts: a bundle holds zod's translations unless the imports are rewritten", async () => {
  const hasTranslations = async (plugins) => {
    const entryPoints = ['src/http/openapi.ts', 'src/functions/settings.ts'].map((path) => join(root, path))
    const { outputFiles } = await build({
      entryPoints,
      outdir: 'unused',
      bundle: true,
      format: 'esm',
      platform: 'node',
      write: false,
      plugins,
    })
    return outputFiles.map(({ text }) => text.includes('locales/de.js'))
  }
  expect(await hasTranslations([])).toEqual([true, true])
  expect(await hasTranslations([zodByNamespace()])).toEqual([false, false])
})

test("local-host/registry.ts: @azure/functions finds the worker's module through require, and tells it of each function", () => {
  const found = inNode(`
    const { functions } = require('./dist/cli/local-host/registry').openRegistry()
    require('@azure/functions').app.http('own', { route: 'own/{id}', methods: ['PUT'], handler: () => 'answer' })
    return functions.map(({ name, trigger, handler }) => [name, trigger, handler()])`)
  expect(found).toMatchObject([['own', { type: 'httpTrigger', route: 'own/{id}', methods: ['PUT'] }, 'answer']])
})
