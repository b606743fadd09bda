import { randomUUID } from 'node:crypto'
import type { StorageV2 } from '../contract'
import { dataCases } from './data-cases'
import { raceCases } from './race-cases'
import { Scope } from './scope'
import { statusCases } from './status-cases'

export interface ContractSuiteOptions {
  /** The test runner's function that declares a test, such as `test` of Jest, Vitest or `node:test`. */
  test(name: string, run: () => Promise<void>): unknown
  /** Called in each test. Tests may share one container: they use keys of their own, and delete them. */
  storage(): StorageV2 | Promise<StorageV2>
}

/** Declares the tests that every Storage V2 provider must pass. */
export function storageContractSuite({ test, storage }: ContractSuiteOptions): void {
  for (const [name, run] of Object.entries({ ...statusCases, ...dataCases, ...raceCases })) {
    test(name, async () => {
      const scope = new Scope(await storage(), `contract-suite/${randomUUID()}/`)
      const cleanUp = async (): Promise<unknown> => scope.storage.delete(await scope.listAll())
      try {
        await run(scope)
      } catch (error) {
        // The test's own failure says more than one in cleaning up would.
        await cleanUp().catch(() => undefined)
        throw error
      }
      await cleanUp()
    })
  }
}
