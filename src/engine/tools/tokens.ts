// The user's tokens that one call has asked for. None of them is stored, or shown to the model.
import { TurnkeepError } from '../../errors'
import type { AttemptOutcome } from '../../protocol/calls/outcomes'
import { isGuest } from '../../protocol/inputs/address'
import { rootIdOf } from '../../record/thread'
import type { User } from '../../record/views'
import type { SignInRequest } from '../ports'
import type { ThreadScope } from '../run/turn-context'
import { ownChatOf } from './own-chat'

export class Tokens {
  /** Set once the user has to sign in. */
  signIn: Extract<AttemptOutcome, { kind: 'signIn' }> | undefined
  readonly #tokens: string[] = []

  constructor(
    private readonly scope: ThreadScope,
    private readonly user: User | undefined,
  ) {}

  async get(connection: string): Promise<string> {
    const { scope, user } = this
    const { services, thread } = scope
    const { address } = thread.head.chat
    if (!user || !address || !services.channel.signIn) {
      throw new TurnkeepError('sign_in_unavailable', 'Signing in needs a user who is chatting through Bot Service.')
    }
    const ownChat: SignInRequest['ownChat'] = async () => {
      const chat = await ownChatOf(scope, user)
      return chat?.head.chat.address && { threadId: chat.id, address: chat.head.chat.address }
    }
    const answer = await services.channel.signIn({
      threadId: rootIdOf(thread),
      address,
      user,
      connection,
      ...(thread.head.chat.conversation?.isGroup && { ownChat }),
    })
    if ('token' in answer) {
      this.#tokens.push(answer.token)
      return answer.token
    }
    this.signIn = { kind: 'signIn', connection, ...answer }
    throw new TurnkeepError('sign_in_required', 'The user has been asked to sign in. The tool then runs again.')
  }

  /** Whether the call has got a token in a conversation that is not its user's alone. */
  get arePersonal(): boolean {
    return this.#tokens.length > 0 && isGuest(this.scope.thread.head, this.user)
  }

  hideIn<T>(json: T): T {
    if (this.#tokens.length === 0) return json
    const hide = (text: string, token: string): string => text.replaceAll(JSON.stringify(token).slice(1, -1), '[token]')
    return JSON.parse(this.#tokens.reduce(hide, JSON.stringify(json))) as T
  }

  refuseIn(text: string): void {
    if (!this.#tokens.some((token) => text.includes(token))) return
    throw new TurnkeepError('token_not_storable', 'A token is never stored. Ask for it again when you need it.')
  }
}
