// Checks the model's tool calls, and asks the tools' own functions who must approve them.
import type { Tool } from '../../agent/agent'
import { DEFAULT_TIMEOUT_SECONDS, toolNamed } from '../../agent/define-agent'
import type { ModelAnswer } from '../../agent/model/ports'
import { parseInput } from '../../agent/tool-input'
import { messageOf } from '../../errors'
import { normalApprover } from '../../protocol/approvals'
import { activeTurn } from '../../protocol/draft'
import type { Intent, Plan } from '../../protocol/intents'
import type { Head } from '../../record/head'
import { digest } from '../../record/names'
import { inspect, toJson } from '../../record/savable'
import { StorageServiceError } from '../../storage/errors'
import { findThreads } from '../../threads/directory'
import type { Run } from '../run'
import { TIMED_OUT, within } from '../time-limit'
import { turnContext } from '../turn-context'

const DAY_SECONDS = 86_400
const MAX_APPROVERS = 20
const PLANNING_MS = 60_000

function hashOf(input: unknown): string {
  const sorted = (_key: string, part: unknown): unknown =>
    part && typeof part === 'object' && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part
  return digest(JSON.stringify(input, sorted), 16, 'base64url')
}

/** The model was told `unknown`, and has not heard otherwise: an outcome that came since is still in the inbox. */
function repeatsUnknown({ ledger }: Head, name: string, inputHash: string): boolean {
  return ledger.open.some(
    ({ toolName, run, status, resolvedBy }) =>
      toolName === name && run?.inputHash === inputHash && (status === 'unknown' || resolvedBy !== undefined),
  )
}

/** Each approver's own chat. User ids mean something only within a channel, so it must be this thread's. */
async function chatsOf({ services, thread }: Run, approvers: string[]): Promise<string[]> {
  const channelId = thread.head.chat.address && thread.head.chat.conversation?.channelId
  const chats = await Promise.all(
    approvers.map(async (userId) =>
      (await findThreads(services.records, { userId })).items.find(
        ({ head }) =>
          head.chat.address &&
          !head.chat.uninstalled &&
          (!channelId || head.chat.conversation?.channelId === channelId),
      ),
    ),
  )
  return [...new Set(chats.flatMap((chat) => chat?.id ?? []))]
}

async function approvalFor(run: Run, tool: Tool, input: unknown, repeats: boolean): Promise<Plan['approval']> {
  const context = turnContext(run, activeTurn(run.thread).input.user)
  // Naming approvers and nothing else means that they are to be asked.
  const { needsApproval = tool.approvers !== undefined } = tool
  const needed = typeof needsApproval === 'function' ? await needsApproval(input, context) : needsApproval
  const request = { repeatsUnknown: repeats, timeoutMs: (tool.approvalTimeoutSeconds ?? DAY_SECONDS) * 1000 }
  if (!needed) return repeats ? request : undefined
  if (tool.approvers === undefined) return request

  const named = typeof tool.approvers === 'function' ? await tool.approvers(input, context) : tool.approvers
  const approvers = [...new Set(named.map(normalApprover))].filter((id) => id !== '')
  if (approvers.length > MAX_APPROVERS) throw new Error(`A tool may name at most ${MAX_APPROVERS} approvers.`)
  return { ...request, approvers, threadIds: await chatsOf(run, approvers) }
}

function isJson(value: unknown): boolean {
  try {
    return inspect(value, 'input', {}).isJson
  } catch {
    return false
  }
}

async function plan(run: Run, call: ModelAnswer['calls'][number]): Promise<{ refusal: string } | Plan> {
  const { agent } = run.services
  const tool = toolNamed(agent, call.toolName)
  if (!tool) return { refusal: `There is no such tool. The tools are: ${Object.keys(agent.tools ?? {}).join(', ')}.` }
  if (call.malformed) return { refusal: 'The arguments were not valid JSON. Call the tool again with a JSON object.' }
  const parsed = await parseInput(tool, call.input)
  if ('error' in parsed) return { refusal: `The arguments are invalid. Correct them and call again. ${parsed.error}` }

  // What is stored and shown for approval is what the tool gets, defaults included.
  const unparsed = !isJson(parsed.value) || undefined
  const input = toJson(unparsed ? call.input : parsed.value, 'input')
  const inputHash = hashOf(input)
  const timeoutMs = (tool.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS) * 1000
  return {
    input,
    displayName: tool.title,
    run: { replay: tool.replay ?? 'never', timeoutMs, attempts: 0, inputHash, unparsed },
    approval: await approvalFor(run, tool, parsed.value, repeatsUnknown(run.thread.head, call.toolName, inputHash)),
  }
}

export async function planCall(run: Run, call: ModelAnswer['calls'][number]): Promise<Intent> {
  const planning = plan(run, call).catch((error: unknown) => {
    if (error instanceof StorageServiceError) throw error
    return { refusal: `The tool did not run, because checking the call failed: ${messageOf(error)}` }
  })
  const planned = await within(run.services.clock, PLANNING_MS, planning)
  const timedOut = { refusal: 'The tool did not run, because checking the call took too long.' }
  return { callId: call.callId, toolName: call.toolName, ...(planned === TIMED_OUT ? timedOut : planned) }
}
