import { waitFor } from '../../support/host'
import { echoScript } from '../../support/model-server'
import { use, type Stage } from '../stage'
import { acquaintance, begin, withCard, type Studio } from './scene'

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=='

const delegate = (task: string) => `helper ${JSON.stringify({ task })}`

/** Conversations that have files or a rating, or came through `useChat`, and have no work left. */
async function recordSettled(stage: Stage) {
  const attachments = [
    stage.attachment('notes.txt', 'text/plain', Buffer.from('a secret recipe')),
    stage.attachment('pixel.png', 'image/png', Buffer.from(PIXEL, 'base64')),
  ]
  const files = begin(stage, 'keep these', undefined, { attachments })
  const rated = await acquaintance(stage)
  const { id: replyToId } = stage.connector.calls.find(({ conversationId }) => conversationId === rated.id)
  await stage.rate(rated, replyToId, 'dislike', 'Too short.')
  await stage.useChat('web', use('act', 'on the web'))

  const helped = stage.activities()
  await stage.say(helped, delegate(use('act', 'helped')), 'did helped')
  const threads = await Promise.all([files, rated, helped].map((chat) => stage.reaches(chat, 'idle')))
  return {
    files: { ...files, image: PIXEL },
    rated: { ...rated, replyToId, feedback: (await stage.ok('GET', 'threads/feedback')).feedback },
    webChat: await stage.ok('GET', 'chat/web'),
    exports: await Promise.all(threads.map(({ id }) => stage.ok('GET', `threads/${id}/export`))),
  }
}

/** A request that one of its two approvers has approved. */
async function recordQuorum(stage: Stage) {
  const people = [await acquaintance(stage), await acquaintance(stage)]
  const asker = begin(stage, use('release', 'released', { approvers: people.map(({ user }) => user.aadObjectId) }))
  const [first, second] = await Promise.all(people.map((chat) => withCard(stage, chat)))
  await stage.click(first, first.card.actions[0])
  await stage.reaches(asker, 'waiting')
  return { asker, first, second }
}

/** Threads and sub-agents that wait for a person or an outside system. */
async function recordWaiting(stage: Stage) {
  const childAsks = await withCard(stage, begin(stage, delegate(use('pay', 'paid by the child'))))
  const childOrders = begin(stage, delegate(use('order', 'ordered by the child')))
  const doubted = begin(stage, use('wire', 'wired'))
  for (const chat of [childAsks, childOrders, doubted]) await stage.hears(chat, 'Result')
  const [{ childThreadId }] = await stage.executions(childOrders)
  const [{ operationId }] = (await stage.ok('GET', `threads/${childThreadId}/executions`)).executions
  return { childAsks, childOrders: { ...childOrders, operationId }, doubted }
}

/** Turns that are under way when the host is killed. */
async function recordRunning(stage: Stage) {
  const regenerated = { id: 'regenerated', text: use('act', 'acted once') }
  await stage.useChat(regenerated.id, regenerated.text)
  let thinking = 0
  stage.model.script = (request) => {
    const holds = request.userText.startsWith('thinking') || JSON.stringify(request.messages).includes('acted once')
    return holds ? new Promise(() => thinking++) : echoScript(request)
  }
  stage.useChat(regenerated.id, regenerated.text, 'regenerate-message').catch(() => {})
  const chats = {
    childThinks: begin(stage, delegate('thinking as a child')),
    childActs: begin(stage, delegate(use('act', 'held in the child'))),
    keyed: begin(stage, use('keyed', 'held with a key')),
    failedStep: begin(stage, '/recover'),
    loop: begin(stage, '/loop'),
    lateFile: begin(stage, 'thinking before a file'),
  }
  const held = ['held in the child', 'held with a key', 'held after a failure', 'held after a loop']
  await waitFor(() => held.every(stage.count) && thinking === 3)
  const attachments = [stage.attachment('late.txt', 'text/plain', Buffer.from('a late file'))]
  begin(stage, 'look at this', chats.lateFile, { attachments })
  await waitFor(async () => (await stage.thread(chats.lateFile)).waitingInputs === 1)
  return { ...chats, regenerated, keyUsed: stage.effects().find((line) => line.startsWith('key ')) }
}

/** Two hosts are killed in turn. The second is an older build, which lacks a tool and a type that the first had. */
export async function recordFeatures({ stage, startHost }: Studio) {
  const first = await startHost({ TURN_LEASE_SECONDS: '8' })
  await first.post('/admin/functions/turnkeepTick')
  const subscriber = await acquaintance(stage)
  await stage.ok('POST', 'storage/write', { changes: { subscriber: { userId: subscriber.user.aadObjectId } } })
  const settled = await recordSettled(stage)
  const quorum = await recordQuorum(stage)
  const waiting = await recordWaiting(stage)
  const lacksTool = await withCard(stage, begin(stage, use('ship', 'shipped')))
  await waitFor(() => stage.connector.texts(subscriber.id).includes('footer 09:06:00'), 'the first digest', 90_000)
  const lacksType = begin(stage, '/quote')
  await waitFor(() => stage.count('held with a price'))
  await first.kill()

  const second = await startHost({ OLDER_BUILD: '1' })
  await waitFor(() => stage.count('held digest') && stage.connector.texts(subscriber.id).includes('digest 09:06:30'))
  const owed = stage.activities()
  await stage.say(owed, 'owed first', 'owed first')
  await stage.say(owed, 'owed second', 'owed second')
  await waitFor(() => stage.count('after turn 1, with usage'))
  const running = await recordRunning(stage)
  // An older build leaves these two threads to a newer one for less than a minute, so they come last.
  await waitFor(() => stage.count('quote begun') > 2)
  await stage.click(lacksTool, lacksTool.card.actions[0])
  await waitFor(async () => (await stage.executions(lacksTool))[0].status === 'pending')
  await second.kill()
  return { ...settled, ...waiting, ...running, quorum, subscriber, owed, lacksTool, lacksType }
}
