import { z } from 'zod'
import { inputKey } from '../../../engine/door/ids'
import { hasCode } from '../../../errors'
import { CODE_REFUSED } from '../../../words/requests'
import { ActivityRefusal } from '../activity'
import { acknowledge, remark, type Acknowledgement, type Inbound } from '../incoming/inbound'
import { textOf } from '../incoming/message-body'
import type { Flow, SignInFlows } from './sign-in-flows'
import type { TokenOwner } from './token-service'

const short = z
  .string()
  .min(1)
  .max(200)
  .regex(/^\P{Cs}*$/u)
const exchangeValue = z.object({ id: z.string().nullish(), connectionName: short, token: z.string().min(1) })
const verifyValue = z.object({ state: z.string().max(4096).nullish() })

/**
 * Handles the activities that finish a sign-in, and gives undefined for any other. None of them becomes an input, so
 * no token or code is stored.
 */
export async function answerSignIn(inbound: Inbound): Promise<Acknowledgement | undefined> {
  const { activity, user } = inbound
  if (!user) return undefined
  const signIn = new SignIn(inbound, user.id)
  const kind = `${activity.type} ${activity.name}`
  if (kind === 'invoke signin/tokenExchange') return signIn.exchange(checked(exchangeValue, activity.value))
  if (kind === 'invoke signin/verifyState') return signIn.verify(checked(verifyValue, activity.value).state)
  // Teams reports that single sign-on did not work, and shows the card's button by itself.
  if (kind === 'invoke signin/failure') return { status: 200 }
  if (kind === 'event tokens/response') return signIn.verify().then(() => acknowledge(inbound))
  const code = activity.type === 'message' && /^(\d{3})[\s-]?(\d{3})$/.exec(textOf(activity).normalize('NFKC'))
  return code ? signIn.typed(code.slice(1).join('')) : undefined
}

function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value)
  if (!error) return data
  const field = ['value', ...(error.issues[0]?.path ?? [])].join('.')
  throw new ActivityRefusal(400, 'invalid_request', `"${field}" of the sign-in invoke is missing or malformed.`)
}

class SignIn {
  private readonly flows: SignInFlows

  constructor(
    private readonly inbound: Inbound,
    private readonly userId: string,
  ) {
    this.flows = inbound.channel.flows(inbound.conversation.channelId, userId)
  }

  /** Each of the user's devices sends this. All get 200, and the thread's commit lets one of them run the tool. */
  async exchange({ id, connectionName, token }: z.infer<typeof exchangeValue>): Promise<Acknowledgement> {
    const exchanged = await this.inbound.channel.tokens.exchange(this.owner(connectionName), token).catch((error) => {
      if (!hasCode(error, 'token_service_unavailable')) throw error
    })
    // 412 makes the client ask for consent, or show the card.
    if (!exchanged) return { status: 412, body: { id, connectionName, failureDetail: 'The exchange failed.' } }
    const flow = await this.flows.get(connectionName)
    if (flow) await this.resume(flow)
    return { status: 200, body: { id, connectionName, failureDetail: null } }
  }

  async verify(state?: string | null): Promise<Acknowledgement> {
    if (state === 'CancelledByUser') return { status: 200 }
    if (await this.redeem(await this.flows.all(), state || undefined)) return { status: 200 }
    const message = 'The sign-in has expired, or its code was not accepted. Ask the agent again.'
    return { status: 412, body: { code: 'sign_in_failed', detail: message } }
  }

  /** Six digits are a code only while this thread waits for this user to sign in. */
  async typed(code: string): Promise<Acknowledgement | undefined> {
    const { inbound } = this
    const key = inbound.activity.id && inputKey(inbound.threadId + inbound.activity.id)
    const flows = await this.flows.all()
    const waiting = flows.filter(({ threads }) => threads.includes(inbound.threadId))
    if (waiting.length === 0) {
      return key && flows.some(({ codeMessages }) => codeMessages.includes(key)) ? acknowledge(inbound) : undefined
    }
    if (key) await Promise.all(waiting.map(({ connection }) => this.flows.noteCodeMessage(connection, key)))
    if (await this.redeem(waiting, code)) return acknowledge(inbound)
    return remark(inbound, CODE_REFUSED)
  }

  private async redeem(flows: Flow[], code: string | undefined): Promise<boolean> {
    const { tokens } = this.inbound.channel
    let redeemed = false
    for (const flow of flows) {
      const owner = this.owner(flow.connection)
      // A code works once. After a crash or a redelivery the token that it released is already there.
      if (!((code && (await tokens.getToken(owner, code))) || (await tokens.getToken(owner)))) continue
      await this.resume(flow)
      redeemed = true
    }
    return redeemed
  }

  /** The threads hear first and the flow changes last, so a crash between them leaves the flow for the next attempt. */
  private async resume(flow: Flow): Promise<void> {
    const resumed = await Promise.all(
      flow.threads.map(async (threadId) => {
        const count = await this.inbound.engine.signedIn(threadId, this.userId, flow.connection).catch((error) => {
          if (!hasCode(error, 'thread_not_found') && !hasCode(error, 'thread_erased')) throw error
        })
        // Another thread with nothing waiting may be about to commit its wait, and to send a card of its own.
        return count !== 0 || threadId === this.inbound.threadId ? [threadId] : []
      }),
    )
    if (resumed.flat().length > 0) await this.flows.release(flow, resumed.flat())
  }

  private owner(connectionName: string): TokenOwner {
    return { channelId: this.inbound.conversation.channelId, userId: this.userId, connectionName }
  }
}
