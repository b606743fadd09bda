import { execFileSync } from 'node:child_process'
import manifest from '../../package.json'

// Whatever a release exports is supported from then on. A name may be added here, and never taken away.
const offered = {
  '.': `DuplicateOperationError StepUnknownError TurnAlreadyFinishedError TurnFinishedError TurnkeepError
    TypeNotRegisteredError UnsavableValueError createStores defineAgent mcp registerFunctions tool workflow`,
  './storage': `BlobStorage CosmosStorage GatewayStorage MemoryStorage OutcomeUnknownError StorageBatchError
    StorageInputError StorageOperationStatus StorageResults StorageServiceError StorageStatusError StorageWriteMode
    TurnkeepError asStorageV1 asStorageV2`,
  './storage/contract-suite': 'storageContractSuite',
  './agents-sdk': 'ConversationIdFactory botStorage hostBot step turnOf',
  './testing': 'checkCrashes remote replayTurn scriptedModel testAgent',
}

test.each(Object.keys(manifest.exports).filter((entry) => entry !== './package.json'))(
  'turnkeep exports at %s',
  (entry) => {
    const script = `Object.keys(require('turnkeep${entry.slice(1)}')).sort().join(' ')`
    expect(String(execFileSync(process.execPath, ['-p', script])).trim()).toBe(offered[entry].replace(/\s+/g, ' '))
  },
)
