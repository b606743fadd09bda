// A stateless MCP server over Streamable HTTP. The SDK serves the present revision and the earlier ones.
import { createMcpHandler } from '@modelcontextprotocol/server'
import { z } from 'zod'
import { delegator, delegatorOf } from '../../http/access/delegators'
import { scopeToRequest } from '../../http/access/identity'
import { access, type Access, type Caller } from '../../http/access/rules'
import type { App } from '../../http/app'
import { megabyte } from '../../http/input'
import { endpointOf, introductionOf, rpcErrors, rpcMessage } from '../../http/json-rpc'
import { HttpProblem } from '../../http/problems'
import { routeWith } from '../../http/route'
import type { Site } from '../../http/site'
import { serverOf } from './tools'

type Parts = App & { site: Site }

export const errors = rpcErrors

const route = routeWith<Parts>()

/** Clients would look for this at the host's root, which the route prefix puts out of reach. So each refusal names it. */
const METADATA = '.well-known/oauth-protected-resource'

const challenged: Access<Caller, Parts> = {
  name: delegator.name,
  async admit(arrival, app) {
    try {
      return await delegator.admit(arrival, app)
    } catch (error) {
      const { auth } = app.site
      if (!auth || !(error instanceof HttpProblem)) throw error
      const { status, code, message } = error
      const cause = status === 403 ? 'insufficient_scope' : code === 'invalid_token' && code
      const metadata = `${endpointOf(arrival.request, 'mcp')}/${METADATA}`
      const fields = `resource_metadata="${metadata}", scope=${JSON.stringify(scopeToRequest(auth))}`
      const challenge = `Bearer ${cause ? `error="${cause}", ` : ''}${fields}`
      throw new HttpProblem(status, code, message, { 'www-authenticate': challenge })
    }
  },
}

export const routes = [
  route({
    id: 'callMcp',
    summary: 'Call a method of MCP',
    method: 'post',
    path: '/mcp',
    access: challenged,
    body: z.union([rpcMessage, z.array(rpcMessage).max(10)]),
    maxBodyBytes: 2 * megabyte,
    answer: rpcMessage,
    otherAnswers: { 'text/event-stream': z.string() },
    async handle({ request, caller, body, audit }, { agent, engine }) {
      const faults: unknown[] = []
      const tasks = await engine.delegation(delegatorOf(caller))
      const visit = { tasks, audit, onFault: (error: unknown) => void faults.push(error) }
      // The tools never change, so there is nothing to subscribe to.
      const handler = createMcpHandler(() => serverOf(agent, visit), { maxSubscriptions: 0, keepAliveMs: 0 })
      const { url, method, headers } = request
      const response = await handler.fetch(new Request(url, { method, headers }), { parsedBody: body })
      // The answer leaves whole or not at all. A fault, like a crash, must reach the caller as a call that broke off.
      const text = await response.text()
      if (faults.length > 0) throw faults[0]
      return new Response(text || null, response)
    },
  }),
  route({
    id: 'getMcpResourceMetadata',
    summary: 'Learn where to get a token for the MCP server',
    method: 'get',
    path: `/mcp/${METADATA}`,
    access: access.anyone,
    answer: z.object({
      resource: z.string(),
      resource_name: z.string(),
      authorization_servers: z.array(z.string()),
      scopes_supported: z.array(z.string()),
      bearer_methods_supported: z.array(z.string()),
    }),
    handle({ request }, { agent, site: { auth } }) {
      if (!auth) throw new HttpProblem(404, 'sign_in_not_found', 'This app has no sign-in. It takes a function key.')
      return {
        resource: endpointOf(request, 'mcp'),
        resource_name: introductionOf(agent).name,
        authorization_servers: [auth.issuer],
        scopes_supported: [scopeToRequest(auth)],
        bearer_methods_supported: ['header'],
      }
    },
  }),
]
