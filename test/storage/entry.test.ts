import { execFileSync } from 'node:child_process'
import { join } from 'node:path'

const inNode = (...args: string[]) =>
  execFileSync(process.execPath, args, { cwd: join(__dirname, '../..'), encoding: 'utf8' })

test('turnkeep/storage loads nothing but its own files until a provider is used', () => {
  const script = `
    const { BlobStorage, CosmosStorage } = require('turnkeep/storage')
    new BlobStorage({ container: 'data', url: 'https://127.0.0.1' })
    new CosmosStorage({ endpoint: 'https://127.0.0.1', database: 'turnkeep', container: 'data' })
    console.log(JSON.stringify(Object.keys(require.cache)))`
  const loaded = JSON.parse(inNode('-e', script))
  const others = loaded.filter((file) => !file.includes(join('dist', 'storage')))
  expect(others).toEqual([expect.stringContaining(join('dist', 'errors.js'))])
})

test('the exported contract suite runs under node:test, from an ES module', () => {
  const script = `
    import { test } from 'node:test'
    import { MemoryStorage } from 'turnkeep/storage'
    import { storageContractSuite } from 'turnkeep/storage/contract-suite'
    storageContractSuite({ test, storage: () => new MemoryStorage() })`
  expect(inNode('--test-reporter=tap', '--input-type=module', '-e', script)).toMatch(/# pass [1-9]\d\n# fail 0\n/)
})
