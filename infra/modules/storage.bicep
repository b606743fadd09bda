param name string
param location string
param tags object
param publicAccess string
param containers array
param queues array
param backup bool
param principals array

var packageContainer = 'app-package'

// The same as the backup of Cosmos DB, so that both can go back to one moment.
var restoreDays = 7

resource account 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: name
  location: location
  tags: tags
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: {
    allowSharedKeyAccess: false
    allowBlobPublicAccess: false
    allowCrossTenantReplication: false
    defaultToOAuthAuthentication: true
    minimumTlsVersion: 'TLS1_2'
    supportsHttpsTrafficOnly: true
    publicNetworkAccess: publicAccess
  }

  resource blobService 'blobServices' = {
    name: 'default'
    properties: {
      // A restore needs versions, the change feed and soft delete, and the last two must outlast it.
      restorePolicy: backup ? { enabled: true, days: restoreDays } : { enabled: false }
      isVersioningEnabled: backup
      changeFeed: backup ? { enabled: true, retentionInDays: restoreDays + 1 } : { enabled: false }
      deleteRetentionPolicy: backup ? { enabled: true, days: restoreDays + 1 } : { enabled: false }
      containerDeleteRetentionPolicy: { enabled: true, days: 7 }
    }

    resource container 'containers' = [
      for containerName in concat(containers, [packageContainer]): {
        name: containerName
        properties: { publicAccess: 'None' }
      }
    ]
  }

  // Azure would keep every earlier version for ever, and with it what has been erased. No current blob is touched.
  resource lifecycle 'managementPolicies' = {
    name: 'default'
    properties: {
      policy: {
        rules: [
          {
            name: 'deleteEarlierVersions'
            enabled: true
            type: 'Lifecycle'
            definition: {
              filters: { blobTypes: ['blockBlob'] }
              actions: { version: { delete: { daysAfterCreationGreaterThan: restoreDays } } }
            }
          }
        ]
      }
    }
    dependsOn: [blobService]
  }

  resource queueService 'queueServices' = {
    name: 'default'

    resource queue 'queues' = [for queueName in queues: { name: queueName }]
  }
}

// The Functions host creates containers of its own for keys and timer locks, and documents Owner as its minimum.
var blobDataOwner = 'b7e6dc6d-f1e8-4753-8033-0f276bb0955b'
// The host reads queue lengths to scale, and moves messages to the poison queue; the app sends and brings them back.
var queueDataContributor = '974c5e8b-45b9-4653-ba55-5f855dd0fb88'
// Only for the host, which reports in a table why it could not start.
var tableDataContributor = '0a9a7e1f-b9d0-4cc4-a60d-0319b160aaa3'

var grants = concat(
  map(principals, principal => { principal: principal, role: blobDataOwner }),
  map(principals, principal => { principal: principal, role: queueDataContributor }),
  [{ principal: principals[0], role: tableDataContributor }]
)

resource access 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for grant in grants: {
    scope: account
    name: guid(account.id, grant.principal.id, grant.role)
    properties: {
      principalId: grant.principal.id
      principalType: grant.principal.type
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', grant.role)
    }
  }
]

output id string = account.id
output blobUri string = account.properties.primaryEndpoints.blob
output queueUri string = account.properties.primaryEndpoints.queue
output tableUri string = account.properties.primaryEndpoints.table
output packageContainerUrl string = '${account.properties.primaryEndpoints.blob}${packageContainer}'
