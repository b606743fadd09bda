import { test } from 'node:test'
import { MemoryStorage } from 'turnkeep/storage'
import { storageContractSuite } from 'turnkeep/storage/contract-suite'

storageContractSuite({ test, storage: () => new MemoryStorage() })
