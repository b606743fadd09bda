import { cpSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { containers, overflowContainers, queues } from '../../src/functions/resources'
import { readSettings, settingNames } from '../../src/functions/settings'
import { COSMOS_CONTAINER_DEFINITION } from '../../src/storage/cosmos-container'
import { projectFolder } from '../support/project-folder'
import { appIdentity, planDeployment, tenantId } from './support/arm-deployment'
import { bicep } from './support/bicep'

const root = join(__dirname, '../..')
const read = (path) => readFileSync(join(root, path), 'utf8')
const answers = { AZURE_ENV_NAME: 'dev', AZURE_LOCATION: 'swedencentral', ALERT_EMAIL: 'ops@example.com' }
let built

beforeAll(() => {
  built = bicep('build', join(root, 'infra/main.bicep'), '--stdout')
})

/** What `azd up` would create, given these values in its environment. */
function provision(env = {}, { stdout } = built) {
  const template = JSON.parse(stdout)
  const parameters = Object.entries(JSON.parse(read('infra/main.parameters.json')).parameters).map(
    ([name, { value }]) => {
      const [, variable, fallback = ''] = /^\$\{(\w+)(?:=(.*))?\}$/.exec(value)
      const text = { ...answers, ...env }[variable] ?? fallback
      return [name, template.parameters[name].type === 'string' ? text : JSON.parse(text)]
    },
  )
  const { resources, outputs } = planDeployment(template, Object.fromEntries(parameters))
  const all = (type) => resources.filter((resource) => resource.type.endsWith(`/${type}`))
  const site = all('sites')[0].properties
  const settings = Object.fromEntries(site.siteConfig.appSettings.map(({ name, value }) => [name, value]))
  return { resources, outputs, all, site, settings }
}

const shortNames = (resources) => resources.map(({ name }) => name.split('/').at(-1)).sort()

const roleNames = {
  'b7e6dc6d-f1e8-4753-8033-0f276bb0955b': 'Storage Blob Data Owner',
  '974c5e8b-45b9-4653-ba55-5f855dd0fb88': 'Storage Queue Data Contributor',
  '0a9a7e1f-b9d0-4cc4-a60d-0319b160aaa3': 'Storage Table Data Contributor',
  '3913510d-42f4-4e42-8a64-420c390055eb': 'Monitoring Metrics Publisher',
  '5e0bd9bd-7b93-4f28-af87-19fc36ad61bd': 'Cognitive Services OpenAI User',
  '00000000-0000-0000-0000-000000000002': 'Cosmos DB Built-in Data Contributor',
}

/** Each of a principal's roles, as "role on the name of its scope". */
const rolesOf = ({ all }, principalId) =>
  [...all('roleAssignments'), ...all('sqlRoleAssignments')]
    .filter(({ properties }) => properties.principalId === principalId)
    .map(({ scope, properties }) => [properties.roleDefinitionId, scope ?? properties.scope])
    .map(([role, scope]) => `${roleNames[role.split('/').at(-1)]} on ${scope.split('/').at(-1)}`)
    .sort()

const accountOf = (url) => new URL(url).hostname.split('.')[0]

test('the template builds and lints with no warning', () => {
  expect(built).toMatchObject({ status: 0, stderr: '' })
  expect(bicep('lint', join(root, 'infra/main.bicep'))).toEqual({ status: 0, stdout: '', stderr: '' })
})

describe.each(['cosmos', 'blob'])('with %s', (provider) => {
  const useCosmos = provider === 'cosmos'
  let plan
  beforeAll(() => {
    plan = provision(useCosmos ? {} : { TURNKEEP_STORAGE: provider })
  })

  test('the app accepts the settings, and they name the resources that were created', () => {
    const settings = readSettings(plan.settings)
    expect(settings).toMatchObject({
      local: false,
      storageProvider: provider,
      azureClientId: appIdentity.clientId,
      storageAccount: { clientId: appIdentity.clientId },
      botAppId: appIdentity.clientId,
      botTenantId: tenantId,
      botAllowedTenants: [tenantId],
      modelBaseUrl: `https://${plan.all('accounts')[0].name}.openai.azure.com/openai/v1`,
      modelName: shortNames(plan.all('accounts/deployments'))[0],
    })
    expect(accountOf(settings.storageAccount.blobServiceUri)).toBe(plan.all('storageAccounts')[0].name)
    expect(accountOf(settings.storageAccount.queueServiceUri)).toBe(plan.all('storageAccounts')[0].name)
    expect([settings.cosmosEndpoint].filter(Boolean).map(accountOf)).toEqual(shortNames(plan.all('databaseAccounts')))
  })

  test('each setting is one that the app or the platform reads, so none is a key or forbidden on Flex', () => {
    const keys = ['AzureWebJobsStorage', 'COSMOS_KEY', 'MODEL_API_KEY']
    const platform = {
      AzureWebJobsStorage__credential: 'managedidentity',
      AzureWebJobsStorage__tableServiceUri: expect.stringContaining('.table.'),
      APPLICATIONINSIGHTS_CONNECTION_STRING: expect.any(String),
      APPLICATIONINSIGHTS_AUTHENTICATION_STRING: `ClientId=${appIdentity.clientId};Authorization=AAD`,
    }
    const allowed = [...settingNames.filter((name) => !keys.includes(name)), ...Object.keys(platform)]
    expect(plan.settings).toMatchObject(platform)
    expect(Object.keys(plan.settings).filter((name) => !allowed.includes(name))).toEqual([])
    expect(built.stdout).not.toMatch(/\blist[A-Z]\w*\(|linuxFxVersion|ftpsState|alwaysOn/)
  })

  test('every container and queue that the code names exists', () => {
    const packageContainer = plan.site.functionAppConfig.deployment.storage.value.split('/').at(-1)
    const blobContainers = Object.values(useCosmos ? overflowContainers : containers)
    expect(shortNames(plan.all('blobServices/containers'))).toEqual([...blobContainers, packageContainer].sort())
    expect(shortNames(plan.all('queues'))).toEqual(Object.values(queues).sort())
    expect(shortNames(plan.all('sqlDatabases'))).toEqual(useCosmos ? [readSettings(plan.settings).cosmosDatabase] : [])
    expect(shortNames(plan.all('sqlDatabases/containers'))).toEqual(useCosmos ? Object.values(containers).sort() : [])
  })

  test('the identity has a role on each service that the settings name, and no other', () => {
    const { storageAccount, modelBaseUrl, cosmosDatabase } = readSettings(plan.settings)
    expect(rolesOf(plan, appIdentity.principalId)).toEqual([
      `Cognitive Services OpenAI User on ${accountOf(modelBaseUrl)}`,
      ...(useCosmos ? [`Cosmos DB Built-in Data Contributor on ${cosmosDatabase}`] : []),
      `Monitoring Metrics Publisher on ${plan.all('components')[0].name}`,
      `Storage Blob Data Owner on ${accountOf(storageAccount.blobServiceUri)}`,
      `Storage Queue Data Contributor on ${accountOf(storageAccount.queueServiceUri)}`,
      `Storage Table Data Contributor on ${accountOf(plan.settings.AzureWebJobsStorage__tableServiceUri)}`,
    ])
    expect(plan.all('roleAssignments').map(({ properties }) => properties.principalType)).toEqual(
      Array(5).fill('ServicePrincipal'),
    )
  })

  test('no service takes a key', () => {
    expect(plan.all('storageAccounts')[0].properties).toMatchObject({
      allowSharedKeyAccess: false,
      allowBlobPublicAccess: false,
    })
    for (const { properties } of ['databaseAccounts', 'accounts', 'botServices'].flatMap(plan.all)) {
      expect(properties.disableLocalAuth).toBe(true)
    }
    expect(plan.all('components')[0].properties.DisableLocalAuth).toBe(true)
    expect(plan.site.functionAppConfig.deployment.storage.authentication.type).toBe('UserAssignedIdentity')
  })
})

test('Cosmos DB is laid out as the provider needs, and never serves a stale read', () => {
  const { all } = provision()
  expect(all('databaseAccounts')[0].properties).toMatchObject({
    capabilities: [{ name: 'EnableServerless' }],
    consistencyPolicy: { defaultConsistencyLevel: 'Strong' },
    backupPolicy: { type: 'Continuous' },
  })
  for (const { properties } of all('sqlDatabases/containers')) {
    expect(properties).toEqual({ resource: { id: expect.any(String), ...COSMOS_CONTAINER_DEFINITION } })
  }
})

test('the app runs Node 22 on Flex Consumption as the service in azure.yaml, and the bot calls it', () => {
  const { all, site, outputs } = provision()
  const [identity] = all('userAssignedIdentities')
  expect(all('serverfarms')[0].sku).toEqual({ name: 'FC1', tier: 'FlexConsumption' })
  expect(site).toMatchObject({ httpsOnly: true, functionAppConfig: { runtime: { name: 'node', version: '22' } } })
  expect(Object.keys(all('sites')[0].identity.userAssignedIdentities)).toEqual([identity.id])
  expect(read('azure.yaml')).toContain(`services:\n  ${all('sites')[0].tags['azd-service-name']}:`)
  expect(all('botServices')[0].properties).toMatchObject({
    endpoint: `${outputs.DEPLOYED_APP_URL.value}/api/messages`,
    msaAppType: 'UserAssignedMSI',
    msaAppId: appIdentity.clientId,
    msaAppMSIResourceId: identity.id,
    msaAppTenantId: tenantId,
  })
  expect(shortNames(all('channels'))).toEqual(['MsTeamsChannel'])
})

test('no instance is kept warm unless asked for', () => {
  const alwaysReady = (env) => provision(env).site.functionAppConfig.scaleAndConcurrency.alwaysReady
  expect(alwaysReady({})).toEqual([])
  expect(alwaysReady({ ALWAYS_READY_HTTP: '2', ALWAYS_READY_WORKERS: '1' })).toEqual([
    { name: 'http', instanceCount: 2 },
    { name: 'function:turnWorker', instanceCount: 1 },
  ])
})

test("an instance's size can be chosen", () => {
  const size = (env) => provision(env).site.functionAppConfig.scaleAndConcurrency.instanceMemoryMB
  expect([size({}), size({ INSTANCE_MEMORY_MB: '512' })]).toEqual([2048, 512])
})

test("the model's name, version, region and SKU can be chosen", () => {
  const { all, settings } = provision({
    TURNKEEP_MODEL: 'other',
    TURNKEEP_MODEL_VERSION: '7',
    TURNKEEP_MODEL_LOCATION: 'eastus2',
    TURNKEEP_MODEL_SKU: 'DataZoneStandard',
  })
  expect(settings.MODEL_NAME).toBe('other')
  expect(all('accounts')[0].location).toBe('eastus2')
  expect(all('accounts/deployments')[0]).toMatchObject({
    sku: { name: 'DataZoneStandard' },
    properties: { model: { name: 'other', version: '7' } },
  })
})

test('an existing model endpoint replaces the deployed one, and gets a role where it lives', () => {
  const EXISTING_MODEL_URL = 'https://shared.openai.azure.com/openai/v1'
  const group = '/subscriptions/other/resourceGroups/models'
  const EXISTING_MODEL_ACCOUNT_ID = `${group}/providers/Microsoft.CognitiveServices/accounts/shared`
  const modelRoles = (plan) => plan.all('roleAssignments').filter(({ scope }) => scope.includes('CognitiveServices'))

  const plan = provision({ EXISTING_MODEL_URL, EXISTING_MODEL_ACCOUNT_ID })
  expect(plan.settings.MODEL_BASE_URL).toBe(EXISTING_MODEL_URL)
  expect(plan.all('accounts')).toEqual([])
  expect(modelRoles(plan)).toMatchObject([{ within: group, scope: 'Microsoft.CognitiveServices/accounts/shared' }])
  expect(modelRoles(provision({ EXISTING_MODEL_URL }))).toEqual([])
})

test('an operator gets the data roles only when named, and the outputs tell the command line where to go', () => {
  expect(rolesOf(provision(), '')).toEqual([])
  const plan = provision({ OPERATOR_PRINCIPAL_ID: 'operator' })
  const dataRoles = rolesOf(plan, appIdentity.principalId).filter((role) => !/Monitoring|Table/.test(role))
  expect(rolesOf(plan, 'operator')).toEqual(dataRoles)
  expect(readSettings(plan.outputs.DEPLOYED_SETTINGS.value).storageProvider).toBe('cosmos')
  expect(Object.keys(plan.outputs).filter((name) => settingNames.includes(name))).toEqual([])
})

test('each alert reaches the given address, and waits for an event that the code logs', () => {
  const { all } = provision()
  const [recipients] = all('actionGroups')
  const rules = all('scheduledQueryRules').map(({ properties }) => properties)
  expect(rules.at(-1).criteria.allOf).toMatchObject([{ operator: 'LessThan', threshold: 1 }])
  const events = rules.map(({ criteria }) => /\.event\) == "(.*)"/.exec(criteria.allOf[0].query)[1])
  expect(events).toEqual([
    'execution.unknown',
    'turn.failed',
    'task.failed',
    'task.stuck',
    'input.late',
    'hold.long',
    'reply.undelivered',
    'wakeup.poisoned',
    'work.late',
    'tick.finished',
  ])
  expect(recipients.properties.emailReceivers).toMatchObject([{ emailAddress: answers.ALERT_EMAIL }])
  for (const rule of rules) {
    expect(rule).toMatchObject({ scopes: [all('components')[0].id], actions: { actionGroups: [recipients.id] } })
  }
  const sources = readdirSync(join(root, 'src'), { recursive: true, encoding: 'utf8' })
    .filter((file) => /^(engine|protocol|functions|frontends).*\.ts$/.test(file))
    .map((file) => read(join('src', file)))
    .join('\n')
  expect(events.filter((event) => !sources.includes(`'${event}'`))).toEqual([])
})

test('the default model is pinned, and two full prompts fit its rate limit', () => {
  expect(provision().all('accounts/deployments')[0].properties).toMatchObject({
    model: { name: 'gpt-5.4-mini', version: '2026-03-17' },
    versionUpgradeOption: 'OnceCurrentVersionExpired',
  })
  expect(provision({ TURNKEEP_MODEL: 'other' }).all('accounts/deployments')[0].properties.model.version).toBeNull()
  const window = (TURNKEEP_MODEL_CAPACITY) =>
    readSettings(provision({ TURNKEEP_MODEL_CAPACITY }).settings).modelContextTokens
  expect([undefined, '1', '100', '5000'].map(window)).toEqual([25_000, 1000, 50_000, 128_000])
  expect(provision().settings.MODEL_API).toBe('responses')
  const existing = provision({ EXISTING_MODEL_URL: 'https://model.example/v1' }).settings
  expect(Object.keys(existing).filter((name) => /^MODEL_(API|CONTEXT)/.test(name))).toEqual([])
})

describe.each([
  ['cosmos', '', ['Sql', 'account']],
  ['cosmos', 'https://model.example/v1', ['Sql']],
  ['blob', '', ['account']],
  ['blob', 'https://model.example/v1', []],
])('with %s and the existing model "%s"', (TURNKEEP_STORAGE, EXISTING_MODEL_URL, others) => {
  const accountsIn = (plan) => ['storageAccounts', 'databaseAccounts', 'accounts'].flatMap(plan.all)

  test('there is no network unless asked for', () => {
    const plan = provision({ TURNKEEP_STORAGE, EXISTING_MODEL_URL })
    expect(plan.resources.filter(({ type }) => type.startsWith('Microsoft.Network'))).toEqual([])
    for (const { properties } of accountsIn(plan)) expect(properties.publicNetworkAccess).toBe('Enabled')
  })

  test('one switch closes each account, and the app reaches it by its usual name', () => {
    const plan = provision({ TURNKEEP_STORAGE, EXISTING_MODEL_URL, PRIVATE_NETWORK: 'true' })
    const [network] = plan.all('virtualNetworks')
    const links = plan
      .all('privateEndpoints')
      .map(({ properties }) => properties.privateLinkServiceConnections[0].properties)
    expect(links.flatMap(({ groupIds }) => groupIds)).toEqual(['blob', 'queue', 'table', ...others])
    expect(new Set(links.map((link) => link.privateLinkServiceId))).toEqual(
      new Set(accountsIn(plan).map(({ id }) => id)),
    )
    for (const { properties } of accountsIn(plan)) expect(properties.publicNetworkAccess).toBe('Disabled')
    const hosts = Object.values<string>(plan.settings).filter(
      (value) => value.startsWith('https://') && value !== EXISTING_MODEL_URL,
    )
    const zones = plan.all('privateDnsZones')
    expect(shortNames(zones)).toEqual(hosts.map((url) => new URL(url).hostname.replace(/^[^.]+/, 'privatelink')).sort())
    expect(
      plan
        .all('privateDnsZoneGroups')
        .map(({ properties }) => properties.privateDnsZoneConfigs[0].properties.privateDnsZoneId),
    ).toEqual(zones.map(({ id }) => id))
    expect(plan.all('virtualNetworkLinks').map(({ properties }) => properties.virtualNetwork.id)).toEqual(
      zones.map(() => network.id),
    )
    const subnet = network.properties.subnets.find(
      ({ name }) => plan.site.virtualNetworkSubnetId === `${network.id}/subnets/${name}`,
    )
    expect(subnet.properties.delegations[0].properties.serviceName).toBe('Microsoft.App/environments')
  })
})

test('rolling updates and sign-in are set only when asked for', () => {
  const signIn = { AUTH_ISSUER: 'https://issuer.example', AUTH_AUDIENCE: 'a', AUTH_SCOPE: 's', AUTH_CLIENT_ID: 'c' }
  const [usual, chosen] = [provision(), provision({ ROLLING_UPDATES: 'true', ...signIn })]
  expect(usual.site.functionAppConfig.siteUpdateStrategy).toBeUndefined()
  expect(Object.keys(usual.settings).filter((name) => name in signIn)).toEqual([])
  expect(chosen.site.functionAppConfig.siteUpdateStrategy).toEqual({ type: 'RollingUpdate' })
  expect(chosen.settings).toMatchObject(signIn)
})

test('blobs can be restored for as long as Cosmos DB, and only their earlier versions expire', () => {
  const { all } = provision()
  expect(all('databaseAccounts')[0].properties.backupPolicy.continuousModeProperties.tier).toBe('Continuous7Days')
  expect(all('blobServices')[0].properties).toMatchObject({
    restorePolicy: { enabled: true, days: 7 },
    isVersioningEnabled: true,
    changeFeed: { enabled: true, retentionInDays: 8 },
    deleteRetentionPolicy: { enabled: true, days: 8 },
  })
  expect(all('managementPolicies')[0].properties.policy.rules.map(({ definition }) => definition.actions)).toEqual([
    { version: { delete: { daysAfterCreationGreaterThan: 7 } } },
  ])
  const { containerDeleteRetentionPolicy, ...backup } = provision({ BLOB_BACKUP: 'false' }).all('blobServices')[0]
    .properties
  expect(JSON.stringify(backup)).not.toContain('true')
})

test('no website may call the app unless it is named', () => {
  const origins = (CORS_ORIGINS) => provision({ CORS_ORIGINS }).site.siteConfig.cors.allowedOrigins
  expect(origins(undefined)).toEqual([])
  expect(origins(' https://Chat.example/, http://localhost:3000,')).toEqual([
    'https://chat.example',
    'http://localhost:3000',
  ])
})

test("an environment gets its own settings and never another's, and so do the commands that are run against it", () => {
  const project = projectFolder()
  cpSync(join(root, 'infra'), join(project.path, 'infra'), { recursive: true })
  const production = { PAYMENTS_URL: 'https://pay.example', JOURNAL_RETENTION_DAYS: '365' }
  project.write(
    'infra/environments.json',
    JSON.stringify({ staging: { PAYMENTS_URL: 'https://test.example' }, production }),
  )
  const edited = bicep('build', join(project.path, 'infra/main.bicep'), '--stdout')
  expect(edited).toMatchObject({ status: 0, stderr: '' })

  const plans = ['staging', 'production', 'dev'].map((AZURE_ENV_NAME) => provision({ AZURE_ENV_NAME }, edited))
  expect(plans.map(({ settings }) => [settings.PAYMENTS_URL, settings.JOURNAL_RETENTION_DAYS])).toEqual([
    ['https://test.example', '30'],
    ['https://pay.example', '365'],
    [undefined, '30'],
  ])
  expect(plans[1].outputs.DEPLOYED_SETTINGS.value).toMatchObject(production)
})
