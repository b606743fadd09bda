// A workaround. The Agents SDK's index loads MSAL, JWT libraries and the whole application model: three times the cost
// of the connector client alone, which the package has no entry point for.
import { createRequire } from 'node:module'
import type * as Hosting from '@microsoft/agents-hosting'

/** The SDK's file of the connector client. Undefined if another bundler has run, or the package has been rearranged. */
export function connectorFile(): string | undefined {
  try {
    const manifest = createRequire(__filename).resolve('@microsoft/agents-hosting/package.json')
    return createRequire(manifest).resolve('./dist/src/connector-client/connectorClient.js')
  } catch {
    return undefined
  }
}

/** A bundler cannot follow this, so `turnkeep build` swaps in a plain import of that file. */
export function loadConnector(): Pick<typeof Hosting, 'ConnectorClient'> {
  const file = connectorFile()
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  return (file ? createRequire(file)(file) : require('@microsoft/agents-hosting')) as typeof Hosting
}
