// Checks the model's tool calls, and makes of each a plan for the ledger or a refusal.
import { DEFAULT_TIMEOUT_SECONDS } from '../../agent/define-agent'
import type { ModelAnswer } from '../../agent/model/ports'
import { parseInput, storedCall } from '../../agent/tools/input'
import { messageOf } from '../../errors'
import type { Intent, Plan } from '../../protocol/calls/intents'
import { isInDoubt } from '../../protocol/calls/ledger'
import { activeTurn } from '../../protocol/draft'
import type { Head } from '../../record/head'
import { digest } from '../../record/names'
import { currentControls } from '../controls/in-turn'
import type { Run } from '../run'
import { pastOutage, TIMED_OUT, within } from '../time-limit'
import { turnContext } from '../turn-context'
import { requestFor, termsOf, type CallToApprove } from './approval-request'
import { sharedMessages } from './shared-view'
import { toolsOf } from './turn-tools'

const PLANNING_MS = 60_000
const WITHDRAWN = 'The tool did not run: your task has been withdrawn. Only say what has been done.'

function hashOf(input: unknown): string {
  const sorted = (_key: string, part: unknown): unknown =>
    part && typeof part === 'object' && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part
  return digest(JSON.stringify(input, sorted), 16, 'base64url')
}

/**
 * The tool acted in an answer that was taken back. Or the model was told `unknown`, and has not heard otherwise: an
 * outcome that came since is still in the inbox.
 */
function repeatsUnknown({ ledger }: Head, name: string, inputHash: string): boolean {
  if (ledger.actedBefore?.includes(name)) return true
  return ledger.open.some(
    (call) =>
      call.toolName === name &&
      call.run?.inputHash === inputHash &&
      (isInDoubt(call) || call.run.child?.unsure || call.resolvedBy !== undefined),
  )
}

async function plan(run: Run, call: ModelAnswer['calls'][number]): Promise<{ refusal: string } | Plan> {
  if (run.thread.head.parent?.ended === 'dismissed') return { refusal: WITHDRAWN }
  const [tools] = await Promise.all([toolsOf(run), currentControls(run)])
  const found = tools.find(call.toolName)
  if (!('tool' in found)) {
    return { refusal: found.why ?? `There is no such tool. The tools are: ${Object.keys(tools.offered).join(', ')}.` }
  }
  const { tool } = found
  if (call.malformed) return { refusal: 'The arguments were not valid JSON. Call the tool again with a JSON object.' }
  const parsed = await parseInput(tool, call.input)
  if ('error' in parsed) return { refusal: `The arguments are invalid. Correct them and call again. ${parsed.error}` }

  const { input, unparsed, source } = await storedCall(tool, call.input, parsed.value)
  const inputHash = hashOf(input)
  const repeats = repeatsUnknown(run.thread.head, call.toolName, inputHash)
  const asker = activeTurn(run.thread).input.user
  const context: CallToApprove['context'] = async () => {
    return { ...turnContext(run, asker), toolCallId: call.callId, messages: await sharedMessages(run.thread) }
  }
  const toApprove = { tool, input, value: parsed.value, context }
  const terms = (await termsOf(run, toApprove)) ?? (repeats ? {} : undefined)
  const child = Object.hasOwn(run.services.agent.agents ?? {}, call.toolName) ? {} : undefined
  const { replay = 'never', timeoutSeconds = DEFAULT_TIMEOUT_SECONDS, toolsetTool } = tool
  const untimed = (replay === 'never' && tool.timeoutSeconds === undefined) || undefined
  return {
    input,
    displayName: tool.title,
    run: { replay, timeoutMs: timeoutSeconds * 1000, untimed, attempts: 0, inputHash, unparsed, toolsetTool, child },
    // Any other call seldom waits, and can then be checked by the names of its fields.
    source: terms || 'args' in source || 'schemaHash' in source ? source : undefined,
    approval: terms && (await requestFor(run, toApprove, { terms, asker, repeatsUnknown: repeats })),
  }
}

export async function planCall(run: Run, call: ModelAnswer['calls'][number]): Promise<Intent> {
  const { clock } = run.services
  // Giving up at once would cost the model's step, and count against the turn as a lost worker.
  const planning = pastOutage(
    clock,
    () => plan(run, call),
    (error) => ({ refusal: `The tool did not run, because checking the call failed: ${messageOf(error)}` }),
  )
  const planned = await within(clock, PLANNING_MS, planning)
  const timedOut = { refusal: 'The tool did not run, because checking the call took too long.' }
  return { callId: call.callId, toolName: call.toolName, ...(planned === TIMED_OUT ? timedOut : planned) }
}
