// What the two JSON-RPC front ends, A2A and MCP, share.
import { z } from 'zod'
import type { Agent } from '../agent/agent'
import { isShallow, json, TOO_DEEP } from './json'
import { toProblem, type ErrorFormat } from './problems'

const [PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR] = [-32700, -32600, -32603]

export const rpcMessage = z
  .looseObject({ jsonrpc: z.literal('2.0') })
  .refine((message) => isShallow(message), TOO_DEEP)
  .describe('A JSON-RPC 2.0 message.')

/** For what goes wrong outside a method. The HTTP status stays, so a client can tell what is worth a retry. */
export const rpcErrors: ErrorFormat = {
  mediaType: 'application/json',
  schema: z.object({
    jsonrpc: z.literal('2.0'),
    id: z.null(),
    error: z.object({ code: z.int(), message: z.string(), data: z.object({ code: z.string().describe('Stable.') }) }),
  }),
  toProblem,
  write({ status, code, message, headers, fields }) {
    const number = code === 'invalid_json' ? PARSE_ERROR : status >= 500 ? INTERNAL_ERROR : INVALID_REQUEST
    const error = { code: number, message, data: { code, ...fields } }
    return json({ jsonrpc: '2.0', id: null, error }, status, headers)
  },
}

/** The address of the function `name`. Only host.json knows the route prefix, so it is taken from the request. */
export function endpointOf({ url }: Request, name: string): string {
  const { origin, pathname } = new URL(url)
  return `${origin}${pathname.slice(0, pathname.toLowerCase().lastIndexOf(`/${name}`))}/${name}`
}

/** How the agent presents itself to other agents. */
export function introductionOf({
  name,
  description,
  version,
}: Agent): Record<'name' | 'description' | 'version', string> {
  return {
    name: name?.trim() || 'Turnkeep agent',
    description: description?.trim() || 'An agent that takes requests in plain words.',
    version: version?.trim() || '1',
  }
}
