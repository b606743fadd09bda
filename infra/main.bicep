targetScope = 'subscription'

@description('Names the resource group, and makes the other names unique.')
@minLength(1)
@maxLength(64)
param environmentName string

@description('A region that offers Flex Consumption.')
@metadata({ azd: { type: 'location' } })
param location string

@description('The email address that alerts go to.')
@minLength(3)
param alertEmail string

@description('Where threads are kept. With blob, no Cosmos DB account is created.')
@allowed(['cosmos', 'blob'])
param storageProvider string = 'cosmos'

@description('The base URL of an OpenAI-compatible server that already exists. With it, no model is deployed.')
param existingModelUrl string = ''

@description('If that server is an Azure OpenAI account, its resource id. The app is then given a role on it.')
param existingModelAccountId string = ''

@description('The model to deploy, or the name that the existing server knows its model by.')
param modelName string = 'gpt-5.4-mini'

@description('Empty for the pinned version of the default model, or the default version of another.')
param modelVersion string = ''

@description('Empty for the region of everything else.')
param modelLocation string = ''

@description('The default model has GlobalStandard and DataZoneStandard. Another model may have others.')
param modelSku string = 'GlobalStandard'

@description('The rate limit of the deployment, in thousands of tokens a minute. MODEL_CONTEXT_TOKENS follows from it.')
@minValue(1)
param modelCapacity int = 50

@description('Instances kept warm for HTTP requests. Each is billed while idle.')
@minValue(0)
param alwaysReadyHttp int = 0

@description('Instances kept warm for the queue worker. Each is billed while idle.')
@minValue(0)
param alwaysReadyWorkers int = 0

@minValue(1)
@maxValue(1000)
param maximumInstances int = 40

@description('The size of an instance. A smaller one also has less processor time.')
@allowed([512, 2048, 4096])
param instanceMemoryMB int = 2048

@description('The name that users see.')
@minLength(1)
@maxLength(30)
param botName string = 'Turnkeep'

@description('The object id of a user or group to give the data roles of the app, for running the turnkeep command against this deployment.')
param operatorId string = ''

@description('Puts Storage, Cosmos DB and the deployed model behind private endpoints, with public access off.')
param privateNetwork bool = false

@description('Lets running executions finish during a deployment, so that two builds run at once.')
param rollingUpdates bool = false

@description('Keeps what is needed to restore blobs to any moment of the last seven days.')
param blobBackup bool = true

@description('The websites whose pages may call the API, separated by commas, such as https://chat.example.com.')
param corsOrigins string = ''

@description('An OpenID Connect issuer. With it, the API takes bearer tokens in place of keys.')
param authIssuer string = ''

@description('The audience of those tokens. For Entra, the client id of the registration.')
param authAudience string = ''

@description('Empty for the scope named access.')
param authScope string = ''

@description('The client that the console signs in as. Empty for the audience.')
param authClientId string = ''

var suffix = uniqueString(subscription().id, environmentName, location)
var tags = { 'azd-env-name': environmentName }
var useCosmos = storageProvider == 'cosmos'
var deployModel = empty(existingModelUrl)
var stores = ['threads', 'data']
var publicAccess = privateNetwork ? 'Disabled' : 'Enabled'
var pinnedVersion = modelName == 'gpt-5.4-mini' ? '2026-03-17' : ''

// A request above the rate limit gets 429 for good, and a turn with a tool makes two within a minute.
// The capacity of a provisioned SKU is not in tokens.
var contextTokens = endsWith(modelSku, 'Standard') ? max(1000, min(modelCapacity * 500, 128000)) : 128000
var modelSettings = deployModel ? { MODEL_API: 'responses', MODEL_CONTEXT_TOKENS: string(contextTokens) } : {}

var signInSettings = union(
  empty(authIssuer) ? {} : { AUTH_ISSUER: authIssuer },
  empty(authAudience) ? {} : { AUTH_AUDIENCE: authAudience },
  empty(authScope) ? {} : { AUTH_SCOPE: authScope },
  empty(authClientId) ? {} : { AUTH_CLIENT_ID: authClientId }
)

// A browser sends its origin in lower case and with no slash at the end, and Azure compares it as text.
var writtenOrigins = filter(split(replace(toLower(corsOrigins), ' ', ','), ','), origin => !empty(origin))
var origins = map(writtenOrigins, origin => endsWith(origin, '/') ? take(origin, length(origin) - 1) : origin)

// Provisioning replaces all of the app's settings, so those of your own belong in these two files. Every environment
// gets app-settings.json, and then its own part of environments.json.
var environments = loadJsonContent('environments.json')
var ownSettings = union(loadJsonContent('app-settings.json'), environments[?environmentName] ?? {})

resource group 'Microsoft.Resources/resourceGroups@2022-09-01' = {
  name: 'rg-${environmentName}'
  location: location
  tags: tags
}

module identity 'modules/identity.bicep' = {
  scope: group
  name: 'identity'
  params: { name: 'id-${suffix}', location: location, tags: tags }
}

// Naming the type spares a new identity the wait for Entra to replicate it. An operator may be a user or a group.
var appPrincipal = { id: identity.outputs.principalId, type: 'ServicePrincipal' }
var operators = empty(operatorId) ? [] : [{ id: operatorId, type: null }]
var principals = concat([appPrincipal], operators)

module storage 'modules/storage.bicep' = {
  scope: group
  name: 'storage'
  params: {
    name: 'st${suffix}'
    location: location
    tags: tags
    containers: useCosmos ? map(stores, store => '${store}-overflow') : stores
    queues: ['wakeups', 'wakeups-poison']
    backup: blobBackup
    publicAccess: publicAccess
    principals: principals
  }
}

module cosmos 'modules/cosmos.bicep' = if (useCosmos) {
  scope: group
  name: 'cosmos'
  params: {
    name: 'cosmos-${suffix}'
    location: location
    tags: tags
    containers: stores
    publicAccess: publicAccess
    principals: principals
  }
}

module model 'modules/model.bicep' = if (deployModel) {
  scope: group
  name: 'model'
  params: {
    name: 'oai-${suffix}'
    location: empty(modelLocation) ? location : modelLocation
    tags: tags
    modelName: modelName
    modelVersion: empty(modelVersion) ? pinnedVersion : modelVersion
    publicAccess: publicAccess
    sku: modelSku
    capacity: modelCapacity
  }
}

// ARM evaluates the scope of a module even when its condition is false, so this is always a whole resource id.
var modelAccount = split(
  deployModel || empty(existingModelAccountId)
    ? '${subscription().id}/resourceGroups/${group.name}/providers/Microsoft.CognitiveServices/accounts/oai-${suffix}'
    : existingModelAccountId,
  '/'
)

module modelAccess 'modules/model-access.bicep' = if (deployModel || !empty(existingModelAccountId)) {
  scope: resourceGroup(modelAccount[2], modelAccount[4])
  name: 'model-access-${suffix}'
  params: { accountName: modelAccount[8], principals: principals }
  dependsOn: [model]
}

var storageSuffix = environment().suffixes.storage

module network 'modules/network.bicep' = if (privateNetwork) {
  scope: group
  name: 'network'
  params: {
    suffix: suffix
    location: location
    tags: tags
    targets: concat(
      [
        { id: storage.outputs.id, group: 'blob', zone: 'blob.${storageSuffix}' }
        { id: storage.outputs.id, group: 'queue', zone: 'queue.${storageSuffix}' }
        { id: storage.outputs.id, group: 'table', zone: 'table.${storageSuffix}' }
      ],
      useCosmos ? [{ id: cosmos.outputs.id, group: 'Sql', zone: 'documents.azure.com' }] : [],
      deployModel ? [{ id: model.outputs.id, group: 'account', zone: 'openai.azure.com' }] : []
    )
  }
}

module monitoring 'modules/monitoring.bicep' = {
  scope: group
  name: 'monitoring'
  params: { suffix: suffix, location: location, tags: tags, publisherId: identity.outputs.principalId }
}

module alerts 'modules/alerts.bicep' = {
  scope: group
  name: 'alerts'
  params: { location: location, tags: tags, insightsId: monitoring.outputs.insightsId, email: alertEmail }
}

// What the app and an operator's turnkeep command both need to find the data and the model.
var addresses = union(
  {
    STORAGE_PROVIDER: storageProvider
    AzureWebJobsStorage__blobServiceUri: storage.outputs.blobUri
    AzureWebJobsStorage__queueServiceUri: storage.outputs.queueUri
    MODEL_BASE_URL: deployModel ? model.outputs.baseUrl : existingModelUrl
    MODEL_NAME: modelName
  },
  modelSettings,
  useCosmos ? { COSMOS_ENDPOINT: cosmos.outputs.endpoint, COSMOS_DATABASE: cosmos.outputs.database } : {}
)

module app 'modules/app.bicep' = {
  scope: group
  name: 'app'
  params: {
    suffix: suffix
    location: location
    tags: tags
    identityId: identity.outputs.id
    packageContainerUrl: storage.outputs.packageContainerUrl
    alwaysReadyHttp: alwaysReadyHttp
    alwaysReadyWorkers: alwaysReadyWorkers
    maximumInstances: maximumInstances
    instanceMemoryMB: instanceMemoryMB
    subnetId: privateNetwork ? network.outputs.appSubnetId : ''
    rollingUpdates: rollingUpdates
    corsOrigins: origins
    settings: union(
      addresses,
      signInSettings,
      {
        AZURE_CLIENT_ID: identity.outputs.clientId
        AzureWebJobsStorage__credential: 'managedidentity'
        AzureWebJobsStorage__clientId: identity.outputs.clientId
        AzureWebJobsStorage__tableServiceUri: storage.outputs.tableUri
        BOT_APP_ID: identity.outputs.clientId
        BOT_TENANT_ID: tenant().tenantId
        BOT_ALLOWED_TENANTS: tenant().tenantId
        APPLICATIONINSIGHTS_CONNECTION_STRING: monitoring.outputs.connectionString
        APPLICATIONINSIGHTS_AUTHENTICATION_STRING: 'ClientId=${identity.outputs.clientId};Authorization=AAD'
      },
      ownSettings
    )
  }
}

module bot 'modules/bot.bicep' = {
  scope: group
  name: 'bot'
  params: {
    name: 'bot-${suffix}'
    tags: tags
    displayName: botName
    endpoint: '${app.outputs.url}/api/messages'
    identityId: identity.outputs.id
    clientId: identity.outputs.clientId
    tenantId: tenant().tenantId
  }
}

// azd puts outputs in the environment of its hooks. None has the name of a setting, so none can reach a local run.
output AZURE_RESOURCE_GROUP string = group.name
output DEPLOYED_APP_NAME string = app.outputs.name
output DEPLOYED_APP_URL string = app.outputs.url
output DEPLOYED_BOT_ID string = identity.outputs.clientId
output DEPLOYED_BOT_NAME string = botName
output DEPLOYED_SETTINGS object = union(addresses, ownSettings)
