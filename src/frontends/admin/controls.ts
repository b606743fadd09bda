import { z } from 'zod'
import type { Agent } from '../../agent/agent'
import { memoryNames } from '../../agent/policy'
import { access } from '../../http/access/rules'
import { refuseQuery, wholeNumber } from '../../http/input'
import { HttpProblem } from '../../http/problems'
import { route } from '../../http/route'
import { dayOf } from '../../threads/controls/controls'
import { MAX_USERS } from '../../threads/controls/usage-log'
import { listTools, toolList } from './tool-list'

const DEFAULT_DAYS = 30

const toolNames = z.array(z.string().trim().max(128)).max(500)
const controls = z.object({ paused: z.boolean(), disabledTools: z.array(z.string()) })
const day = z.string().trim().pipe(z.iso.date('must be a day, such as 2030-01-31.'))
const count = z.int()

/** A name with a slip in it would leave its tool running. Toolsets' tools are known only by how they begin. */
function isKnown(agent: Agent, name: string): boolean {
  const own = [...Object.keys(agent.tools ?? {}), ...Object.keys(agent.agents ?? {}), ...memoryNames(agent).tools]
  return (
    own.some((tool) => tool.toLowerCase() === name.toLowerCase()) ||
    Object.keys(agent.toolsets ?? {}).some((toolset) => name.toLowerCase().startsWith(`${toolset.toLowerCase()}_`)) ||
    Object.values(agent.agents ?? {}).some((child) => isKnown(child as Agent, name))
  )
}

export const routes = [
  route({
    id: 'getControls',
    summary: 'Whether the agent is paused, and which tools are off',
    method: 'get',
    path: '/controls',
    access: access.reader,
    query: z.object({
      include: z
        .string()
        .trim()
        .toLowerCase()
        .pipe(z.literal('tools'))
        .optional()
        .describe('With tools, the answer also lists the tools that can be turned off.'),
    }),
    answer: controls.extend(toolList.partial().shape),
    handle: async ({ query }, { agent, engine }) => ({
      ...(await engine.controls.get()),
      ...(query.include && (await listTools(agent))),
    }),
  }),

  route({
    id: 'setControls',
    summary: 'Pause or resume the agent, or turn tools off. A field that is left out stays as it is.',
    method: 'put',
    path: '/controls',
    access: access.operator,
    middleware: [refuseQuery],
    body: z.strictObject({ paused: z.boolean().optional(), disabledTools: toolNames.optional() }),
    answer: controls.extend({
      unknownTools: z.array(z.string()).optional().describe('Disabled names that no tool of this build has.'),
    }),
    async handle({ body: { paused, disabledTools }, audit }, { agent, engine }) {
      const names = disabledTools && [...new Set(disabledTools.filter((name) => name !== ''))]
      const now = await engine.controls.set({ paused, disabledTools: names })
      audit('controls.set', { ...now })
      const unknownTools = now.disabledTools.filter((name) => !isKnown(agent, name))
      return { ...now, ...(unknownTools.length > 0 && { unknownTools }) }
    },
  }),

  route({
    id: 'getUsage',
    summary: "The model's tokens, by day in UTC, by user, by model or by the agent's version",
    method: 'get',
    path: '/usage',
    access: access.reader,
    query: z.strictObject({
      from: day.optional().describe('The first day. By default, the last 30 days are reported.'),
      to: day.optional().describe('The last day, which is included. Today by default.'),
      by: z
        .string()
        .trim()
        .toLowerCase()
        .pipe(z.enum(['day', 'user', 'model', 'version']))
        .optional(),
      limit: wholeNumber(1)
        .pipe(z.number().max(MAX_USERS))
        .optional()
        .describe('How many users. 100,000 by default, and at most.'),
      cursor: z.string().trim().optional(),
    }),
    answer: z.object({
      usage: z.array(
        z.object({
          key: z
            .string()
            .describe(
              "A user's is their Entra object id if they have one, and empty if there was no user or they were erased.",
            ),
          name: z.string().optional().describe('A name that the user had in that period.'),
          turns: count.describe('Those that called the model.'),
          inputTokens: count,
          cachedInputTokens: count.describe('A part of inputTokens.'),
          outputTokens: count,
        }),
      ),
      cursor: z.string().optional().describe('Present if more users follow.'),
    }),
    async handle({ query, audit }, { engine }) {
      const { by = 'day', limit, cursor, to = dayOf(Date.now()) } = query
      const { from = dayOf(Date.parse(to) - (DEFAULT_DAYS - 1) * 86_400_000) } = query
      if (query.to && from > to) throw new HttpProblem(400, 'invalid_request', '"from" is later than "to".')
      if (by !== 'user' && (limit ?? cursor) !== undefined) {
        throw new HttpProblem(400, 'invalid_request', '"limit" and "cursor" go only with by=user.')
      }
      audit('usage.read', { by })
      if (by !== 'user') return { usage: await engine.controls.usage.report({ from, to, by }) }
      const { items: usage, ...more } = await engine.controls.usage.users({ from, to, limit, cursor })
      return { usage, ...more }
    },
  }),
]
