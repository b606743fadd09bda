import { TurnkeepError } from '../../errors'
import type { Toolset } from '../agent'
import type { McpHeaders, McpServer } from './mcp-server'

export interface McpOptions {
  /** Of a server that speaks Streamable HTTP. */
  url: string | URL
  /** Requests share a session only if their headers are the same. */
  headers?: McpHeaders
  /** Any tool option, by the server's name for the tool. `false` leaves a tool out. */
  tools?: Toolset['tools']
  /** Takes the server's `readOnlyHint` as `readOnly`. A tool's own options still come first. */
  trustHints?: boolean
}

/** The tools of an MCP server, for an agent's `toolsets`. Nothing loads or connects until a turn needs them. */
export function mcp({ url, headers = {}, tools = {}, trustHints, ...rest }: McpOptions): Toolset {
  // Such as `needsApproval` or `tool`, with which every tool would run unapproved.
  const [unknown] = Object.keys(rest)
  if (unknown !== undefined) {
    const message = `mcp() takes "url", "headers", "tools" and "trustHints", not "${unknown}". A tool's options, such as "needsApproval", go under its name in "tools".`
    throw new TurnkeepError('invalid_agent', message)
  }
  let server: Promise<McpServer> | undefined
  return {
    tools,
    async list(context, freshness) {
      server ??= import('./mcp-server').then(({ McpServer }) => new McpServer(url, headers, trustHints === true))
      return (await server).list(context, freshness)
    },
  }
}
