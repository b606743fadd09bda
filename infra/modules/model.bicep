param name string
param location string
param tags object
param publicAccess string
param modelName string
param modelVersion string
param sku string
param capacity int

resource account 'Microsoft.CognitiveServices/accounts@2023-05-01' = {
  name: name
  location: location
  tags: tags
  kind: 'OpenAI'
  sku: { name: 'S0' }
  properties: {
    // Entra tokens are accepted only on a subdomain of the account's own.
    customSubDomainName: name
    disableLocalAuth: true
    publicNetworkAccess: publicAccess
  }

  resource deployment 'deployments' = {
    name: modelName
    sku: { name: sku, capacity: capacity }
    properties: {
      model: { format: 'OpenAI', name: modelName, version: empty(modelVersion) ? null : modelVersion }
      // The version stays until Azure retires it. NoAutoUpgrade would stop answering on that day.
      versionUpgradeOption: 'OnceCurrentVersionExpired'
    }
  }
}

output id string = account.id
output baseUrl string = uri(account.properties.endpoint, 'openai/v1')
