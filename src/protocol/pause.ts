// While the agent is paused, inputs are accepted and kept, and nothing begins. Each thread looks again now and then.
import { TurnkeepError } from '../errors'
import type { TurnDraft } from './draft'
import { post } from './replies/outbox'

const RETRY_MS = { least: 5000, most: 60_000 }
export const PAUSE_NOTICE = 'I am paused just now. Your message is kept, and I will answer it when I am back.'

export class PausedError extends TurnkeepError {
  override name = 'PausedError'

  constructor() {
    super('agent_paused', 'The agent is paused. Send this again later.')
  }
}

/** True if the user is told, which happens once in a pause. */
export function holdForPause(draft: TurnDraft): boolean {
  const { head, now } = draft
  const { since = now, told = false } = head.work.paused ?? {}
  const someoneWaits = [head.active?.input, ...head.inbox.waiting].some(
    (input) =>
      input && input.deadline === undefined && (input.kind === 'message' || input.kind === 'execution') && input.user,
  )
  // A sub-agent leaves that to its parent.
  const tells = !told && someoneWaits && head.chat.address !== undefined && !head.parent
  const retryAt = now + Math.min(Math.max(RETRY_MS.least, Math.round((now - since) / 4)), RETRY_MS.most)
  head.work.paused = { since, retryAt, told: told || tells }
  if (tells) post(draft, [{ kind: 'text', text: PAUSE_NOTICE }], { turn: head.journal.lastTurn })
  return tells
}
