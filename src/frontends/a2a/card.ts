// The agent card needs no key, since it is how a caller learns what to send. It holds no more than the description.
import { z } from 'zod'
import type { Agent } from '../../agent/agent'
import { scopeToRequest, type AuthSettings } from '../../http/access/identity'
import { access } from '../../http/access/rules'
import type { App } from '../../http/app'
import { json } from '../../http/json'
import { endpointOf, introductionOf } from '../../http/json-rpc'
import { routeWith } from '../../http/route'
import type { Site } from '../../http/site'

export const VERSIONS = ['1.0', '0.3'] as const

/** Such as `1.0`. A patch number plays no part. */
export function versionAskedFor({ headers, url }: Request): string | undefined {
  const given = headers.get('a2a-version') ?? new URL(url).searchParams.get('A2A-Version')
  return given?.trim().split('.', 2).join('.') || undefined
}

/** The one way to authenticate, as each version of the protocol writes it. */
function schemeOf(auth: AuthSettings | undefined): { name: string; scopes: string[]; current: object; legacy: object } {
  if (!auth) {
    const key = { name: 'x-functions-key', description: 'A key of the Azure function "a2a".' }
    const current = { apiKeySecurityScheme: { ...key, location: 'header' } }
    return { name: 'functionKey', scopes: [], current, legacy: { ...key, type: 'apiKey', in: 'header' } }
  }
  const openId = {
    openIdConnectUrl: `${auth.issuer}/.well-known/openid-configuration`,
    description: `An access token for the audience ${auth.audience}. A person's has the scope, and an app's has the role Turnkeep.User.`,
  }
  const current = { openIdConnectSecurityScheme: openId }
  return { name: 'token', scopes: [scopeToRequest(auth)], current, legacy: { ...openId, type: 'openIdConnect' } }
}

/** A request that does not name version 1.0 may come from a client of either, so it gets the fields of both. */
export function cardOf(request: Request, agent: Agent, { auth }: Site): object {
  const { name, description, version } = introductionOf(agent)
  const url = endpointOf(request, 'a2a')
  const scheme = schemeOf(auth)
  const modes = ['text/plain', 'application/json', '*/*']
  const card = {
    ...{ name, description, version },
    supportedInterfaces: VERSIONS.map((protocolVersion) => ({ url, protocolBinding: 'JSONRPC', protocolVersion })),
    capabilities: { streaming: true, pushNotifications: false },
    securitySchemes: { [scheme.name]: scheme.current },
    securityRequirements: [{ schemes: { [scheme.name]: { list: scheme.scopes } } }],
    ...{ defaultInputModes: modes, defaultOutputModes: modes },
    skills: [{ id: 'ask', name, description, tags: ['general'] }],
  }
  if (versionAskedFor(request) === '1.0') return card
  return {
    ...{ ...card, url, protocolVersion: '0.3.0', preferredTransport: 'JSONRPC' },
    securitySchemes: { [scheme.name]: { ...scheme.current, ...scheme.legacy } },
    security: [{ [scheme.name]: scheme.scopes }],
  }
}

const names = { getAgentCard: 'agent-card.json', getAgentCardByOlderName: 'agent.json' }

export const routes = Object.entries(names).map(([id, file]) =>
  routeWith<App & { site: Site }>()({
    id,
    summary: "Get the agent's A2A card",
    method: 'get',
    path: `/a2a/.well-known/${file}`,
    access: access.anyone,
    answer: z.looseObject({ name: z.string(), description: z.string() }),
    handle: ({ request }, { agent, site }) => json(cardOf(request, agent, site)),
  }),
)
