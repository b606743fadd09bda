import { WELCOME } from '../../../words/for-people'
import { TEAMS } from '../activity'
import { acknowledge, runTurn, submissionOf, type Acknowledgement, type Inbound } from './inbound'

/** Whether the activity says that the bot has joined the conversation, or left it. */
export function membershipOf({ activity, conversation }: Inbound): 'added' | 'removed' | undefined {
  const { type, action = '', membersAdded = [], membersRemoved = [], recipient } = activity
  if (type === 'installationUpdate') {
    if (/^add/i.test(action)) return 'added'
    return /^remove/i.test(action) ? 'removed' : undefined
  }
  if (type !== 'conversationUpdate') return undefined
  const isBot = ({ id }: { id?: string }): boolean => id !== undefined && id === recipient?.id
  if (membersRemoved.some(isBot)) return 'removed'
  // A private chat begins when either side joins it.
  return membersAdded.some((member) => isBot(member) || !conversation.isGroup) ? 'added' : undefined
}

/** One installation is announced by two or three activities, in any order. They share an input id. */
export async function greet(inbound: Inbound, welcome = WELCOME): Promise<Acknowledgement> {
  const { engine, threadId, address, reachable } = inbound
  const conversation = withKnownOwner(inbound)
  const thread = await engine.threads.get(threadId)
  const acquainted = thread !== undefined && thread.turns > 0 && !thread.uninstalled
  if (acquainted || welcome.trim() === '') {
    if (reachable) await engine.updateAddress(threadId, conversation, address)
    return acknowledge(inbound)
  }
  const submission = submissionOf(inbound, 'say', { text: welcome })
  return runTurn(inbound, { ...submission, id: `welcome:${thread?.turns ?? 0}`, conversation, user: undefined })
}

export async function noteRemoval(inbound: Inbound): Promise<void> {
  const { engine, threadId } = inbound
  if (await engine.threads.get(threadId)) await engine.updateAddress(threadId, withKnownOwner(inbound), 'uninstalled')
}

export async function refreshAddress(inbound: Inbound): Promise<void> {
  const { engine, threadId, address, reachable } = inbound
  const thread = reachable ? await engine.threads.get(threadId) : undefined
  // Teams reports the deletion of a team or its members after the bot has left.
  if (thread && !thread.uninstalled) await engine.updateAddress(threadId, withKnownOwner(inbound), address)
}

/** Web Chat announces the bot in the name of the service, which is not the person whose chat it is. */
function withKnownOwner({ activity, conversation }: Inbound): Inbound['conversation'] {
  const { user, ...ownerless } = conversation
  const known = conversation.channelId === TEAMS || activity.membersAdded?.some(({ id }) => id === user?.id)
  return known ? conversation : ownerless
}
