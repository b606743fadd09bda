// An agent's own tools and those of its toolsets, under names that a model accepts.
import { z } from 'zod'
import { digest } from '../../record/names'
import { TOOLSET } from '../../words/for-model'
import type { Agent, RunnableTool, ToolList, Toolset } from '../agent'

/** What came of asking a toolset's server for its tools. */
export type Listing = ToolList | 'unreachable' | 'signInNeeded'

export interface Catalogue {
  /** The agent's own come first, and then those that its author has named. */
  tools: Map<string, RunnableTool>
  /** Those that run when called, and that the model has no need to hear of. */
  unlisted: Set<string>
  /** Why a name that is not among the tools cannot be called, where that is known. */
  whyAbsent(name: string): string | undefined
  /** Names in a toolset's `tools` that its server does not have. Their options protect nothing. */
  unmatched: { toolset: string; tool: string }[]
  /** A server's tools that no model could be given. */
  leftOut: { toolset: string; tool: string; why: string }[]
  /** Those whose schema the model gets in another form than the server gave. */
  mended: { toolset: string; tool: string }[]
}

const MAX_NAME = 64

const legal = (name: string): string => name.replace(/[^\w-]/g, '_')

/** A token is got by a call that waits for it, so a toolset that needs one to list its tools begins with this one. */
function signInTool(name: string, toolset: Toolset): RunnableTool {
  return {
    description: TOOLSET.signInTool(name),
    inputSchema: z.object({}),
    readOnly: true,
    execute: async (_input, context) => `Signed in. ${name} has ${(await toolset.list(context)).tools.size} tools.`,
  }
}

export function catalogueOf(agent: Agent, listings: Map<string, Listing>): Catalogue {
  const tools = new Map(Object.entries(agent.tools ?? {}) as [string, RunnableTool][])
  const unlisted = new Set<string>()
  const unmatched: Catalogue['unmatched'] = []
  const leftOut: Catalogue['leftOut'] = []
  const mended: Catalogue['mended'] = []
  const found: { wanted: string; tool: RunnableTool; named: boolean }[] = []
  for (const [prefix, toolset] of Object.entries(agent.toolsets ?? {})) {
    const listing = listings.get(prefix)
    if (typeof listing !== 'object') continue
    const keys = new Set(Object.keys(toolset.tools))
    const used = new Set<string>()
    // An author may as well write the name that the model sees.
    const keyOf = (name: string): string | undefined =>
      [name, legal(name), legal(`${prefix}_${name}`)].find(
        (one) => keys.has(one) && (one === name || !listing.tools.has(one)),
      )
    const isWanted = (name: string): boolean => toolset.tools[keyOf(name) ?? name] !== false
    for (const { name, why } of listing.leftOut) {
      used.add(keyOf(name) ?? name)
      if (isWanted(name)) leftOut.push({ toolset: prefix, tool: name, why })
    }
    mended.push(...listing.mended.filter(isWanted).map((tool) => ({ toolset: prefix, tool })))
    for (const [name, tool] of listing.tools) {
      const wanted = `${prefix}_${name}`
      const key = keyOf(name)
      const options = key === undefined ? undefined : toolset.tools[key]
      if (key !== undefined) used.add(key)
      if (options === false) continue
      const toolsetTool = JSON.stringify([prefix, name])
      // An author who says how a tool's effect is repeated has overruled the server's hint that it has none.
      const readOnly = options?.readOnly ?? (tool.readOnly && !options?.replay && !options?.onceKey)
      found.push({
        wanted,
        tool: { ...tool, ...options, readOnly, toolsetTool } as RunnableTool,
        named: key !== undefined,
      })
    }
    for (const tool of keys) if (!used.has(tool)) unmatched.push({ toolset: prefix, tool })
  }

  // A name that is legal as it stands is never given to another tool, whatever the order of a server's list.
  const asItStands = new Set(found.map(({ wanted }) => wanted))
  for (const { wanted, tool } of [...found.filter(({ named }) => named), ...found.filter(({ named }) => !named)]) {
    const plain = legal(wanted)
    const isFree = plain.length <= MAX_NAME && !tools.has(plain) && (plain === wanted || !asItStands.has(plain))
    tools.set(isFree ? plain : `${plain.slice(0, MAX_NAME - 9)}_${digest(tool.toolsetTool, 8)}`, tool)
  }
  for (const [prefix, toolset] of Object.entries(agent.toolsets ?? {})) {
    const name = `${legal(prefix).slice(0, MAX_NAME - 8)}_sign_in`
    if (tools.has(name)) continue
    tools.set(name, signInTool(prefix, toolset))
    if (listings.get(prefix) !== 'signInNeeded') unlisted.add(name)
  }

  const whyAbsent = (name: string): string | undefined => {
    const [prefix, listing] =
      [...listings].find(([one, got]) => typeof got === 'string' && name.startsWith(`${legal(one)}_`)) ?? []
    if (!listing) return undefined
    return TOOLSET[listing === 'unreachable' ? 'unreachable' : 'needsSignIn'](String(prefix))
  }
  return { tools, unlisted, whyAbsent, unmatched, leftOut, mended }
}
