// The Agents SDK's index loads MSAL, JWT libraries and the whole application model: three times the cost of the
// connector client alone, which the package has no entry point for. `turnkeep build` swaps this file for a re-export.
/* eslint-disable @typescript-eslint/no-require-imports */
import { createRequire } from 'node:module'
import type * as Hosting from '@microsoft/agents-hosting'

function load(): typeof Hosting {
  try {
    const manifest = createRequire(__filename).resolve('@microsoft/agents-hosting/package.json')
    return createRequire(manifest)('./dist/src/connector-client/connectorClient.js') as typeof Hosting
  } catch {
    // Another bundler has run, or the package has been rearranged.
    return require('@microsoft/agents-hosting') as typeof Hosting
  }
}

export const { ConnectorClient } = load()
