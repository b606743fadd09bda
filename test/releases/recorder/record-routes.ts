// Usage: npx jiti test/releases/recorder/record-routes.ts <release> <its checkout, installed and compiled>
import { writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { functionsOf, operationsOf } from '../surface'

const [release, checkoutPath] = process.argv.slice(2)
const checkout = resolve(checkoutPath)

async function main() {
  const host = await (await import(join(checkout, 'test', 'support', 'host.ts'))).startHost()
  try {
    const operations = operationsOf(await (await host.get('/api/openapi.json')).json())
    const routes = { functions: functionsOf(checkout), operations }
    writeFileSync(join(__dirname, '..', release, 'routes.json'), JSON.stringify(routes))
  } finally {
    await host.kill()
  }
}

void main()
