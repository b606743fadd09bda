import { randomUUID } from 'node:crypto'
import { parseArgs } from 'node:util'
import { TurnkeepError } from '../../errors'
import { graph } from './az'

interface Application {
  id: string
  appId: string
  identifierUris: string[]
  appRoles: { value: string }[]
  spa: { redirectUris: string[] }
  api: { oauth2PermissionScopes: { value: string }[] }
  optionalClaims: { accessToken?: { name: string }[] } | null
}

interface Principal {
  appOwnerOrganizationId: string
}

const SCOPE = 'access'
const ROLES = {
  'Turnkeep.User': 'Talks to the agent, and reaches only their own conversations.',
  'Turnkeep.Reader': 'Also reads all threads, usage and controls.',
  'Turnkeep.Operator': 'Also repairs, stops, exports, erases and sets controls.',
}

/** Adds what the registration lacks and removes nothing, so it can be run again. */
export async function run(args: string[]): Promise<void> {
  const { values } = parseArgs({ args, options: { name: { type: 'string' }, url: { type: 'string' } } })
  const name = values.name?.trim() || 'Turnkeep'
  const redirect = consoleAddress(values.url?.trim() ?? '')
  const named = await find<Application>('applications', 'displayName', name)
  if (named.length > 1) {
    throw new TurnkeepError(
      'ambiguous_name',
      `${named.length} registrations are named "${name}". Choose another --name.`,
    )
  }
  const app =
    named[0] ??
    (await graph<Application>('POST', 'applications', { displayName: name, signInAudience: 'AzureADMyOrg' }))
  await graph('PATCH', `applications/${app.id}`, completed(app, redirect))
  const [existing] = await find<Principal>('servicePrincipals', 'appId', app.appId)
  const principal = existing ?? (await graph<Principal>('POST', 'servicePrincipals', { appId: app.appId }))
  console.log(`Give people their roles in Entra under Enterprise applications > ${name} > Users and groups. Then run:

azd env set AUTH_ISSUER https://login.microsoftonline.com/${principal.appOwnerOrganizationId}/v2.0
azd env set AUTH_AUDIENCE ${app.appId}
azd up

Clients ask for the scope api://${app.appId}/${SCOPE}.`)
}

function consoleAddress(url: string): string {
  if (/^https:\/\//i.test(url) && URL.canParse(url)) return new URL('/api/console', url).href
  throw new TurnkeepError('invalid_option', 'Pass the https address of the app as --url, for the console to sign in.')
}

async function find<T>(collection: string, field: string, text: string): Promise<T[]> {
  return (await graph<{ value: T[] }>('GET', collection, { $filter: `${field} eq '${text.replaceAll("'", "''")}'` }))
    .value
}

// Graph replaces each list whole, and refuses to drop a role or scope that is enabled.
function completed(app: Application, redirect: string): object {
  const roles = Object.entries(ROLES).map(([value, description]) => ({
    ...{ id: randomUUID(), value, displayName: value, description },
    ...{ isEnabled: true, allowedMemberTypes: ['User', 'Application'] },
  }))
  const scope = {
    ...{ id: randomUUID(), value: SCOPE, type: 'User', isEnabled: true },
    ...{ adminConsentDisplayName: 'Use the agent', adminConsentDescription: 'Use the agent as the signed-in user.' },
  }
  return {
    identifierUris: [...new Set([...app.identifierUris, `api://${app.appId}`])],
    spa: { redirectUris: [...new Set([...app.spa.redirectUris, redirect])] },
    appRoles: including(app.appRoles, roles, 'value'),
    optionalClaims: {
      ...app.optionalClaims,
      accessToken: including(app.optionalClaims?.accessToken ?? [], [{ name: 'idtyp' }], 'name'),
    },
    api: {
      requestedAccessTokenVersion: 2,
      oauth2PermissionScopes: including(app.api.oauth2PermissionScopes, [scope], 'value'),
    },
  }
}

function including<T>(present: T[], wanted: NoInfer<T>[], key: keyof T): T[] {
  return [...present, ...wanted.filter((item) => !present.some((other) => other[key] === item[key]))]
}
