param name string
param location string
param tags object
param publicAccess string
param containers array
param principals array

resource account 'Microsoft.DocumentDB/databaseAccounts@2024-05-15' = {
  name: name
  location: location
  tags: tags
  kind: 'GlobalDocumentDB'
  properties: {
    databaseAccountOfferType: 'Standard'
    capabilities: [{ name: 'EnableServerless' }]
    locations: [{ locationName: location, failoverPriority: 0, isZoneRedundant: false }]
    // Under Session, an instance may read an older head than another has just written, even in one region.
    consistencyPolicy: { defaultConsistencyLevel: 'Strong' }
    backupPolicy: { type: 'Continuous', continuousModeProperties: { tier: 'Continuous7Days' } }
    disableLocalAuth: true
    minimalTlsVersion: 'Tls12'
    publicNetworkAccess: publicAccess
  }
}

resource database 'Microsoft.DocumentDB/databaseAccounts/sqlDatabases@2024-05-15' = {
  parent: account
  name: 'turnkeep'
  properties: { resource: { id: 'turnkeep' } }
}

resource container 'Microsoft.DocumentDB/databaseAccounts/sqlDatabases/containers@2024-05-15' = [
  for containerName in containers: {
    parent: database
    name: containerName
    properties: {
      resource: {
        id: containerName
        // Version 1 hashes only the first 101 bytes of a key.
        partitionKey: { paths: ['/id'], kind: 'Hash', version: 2 }
        // Lets an item carry a ttl, and expires nothing else.
        defaultTtl: -1
        // id is always indexed, and listing needs nothing else.
        indexingPolicy: {
          indexingMode: 'consistent'
          automatic: true
          includedPaths: []
          excludedPaths: [{ path: '/*' }]
        }
      }
    }
  }
]

var dataContributor = '00000000-0000-0000-0000-000000000002'

// Cosmos DB refuses a role assignment while another is being made.
@batchSize(1)
resource access 'Microsoft.DocumentDB/databaseAccounts/sqlRoleAssignments@2024-05-15' = [
  for principal in principals: {
    parent: account
    name: guid(account.id, principal.id, dataContributor)
    properties: {
      principalId: principal.id
      roleDefinitionId: '${account.id}/sqlRoleDefinitions/${dataContributor}'
      scope: '${account.id}/dbs/${database.name}'
    }
    dependsOn: [container]
  }
]

output id string = account.id
output endpoint string = account.properties.documentEndpoint
output database string = database.name
