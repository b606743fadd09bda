import { waitFor } from '../../support/host'
import { echoScript } from '../../support/model-server'
import { use, type Stage } from '../stage'
import { acquaintance, begin, never, withCard, type Studio } from './scene'
import { recordSettled } from './settled-scenes'

/** Threads that wait for a person, an outside system or a time. */
async function recordWaiting(stage: Stage) {
  const approver = await acquaintance(stage)
  const chats = {
    approval: await withCard(stage, begin(stage, use('pay', 'approved'))),
    denial: await withCard(stage, begin(stage, use('pay', 'denied'))),
    asker: begin(stage, use('grant', 'granted', { approver: approver.user.aadObjectId })),
    signIn: await withCard(stage, begin(stage, use('mail', 'signed in'))),
    operation: begin(stage, use('order', 'ordered')),
    reminder: begin(stage, use('remind', 'Time for tea')),
  }
  for (const chat of Object.values(chats)) await stage.reaches(chat, 'waiting')
  const [{ operationId }] = await stage.executions(chats.operation)
  const apiApproval = await stage.ask(use('pay', 'approved by API'))
  return { ...chats, approver: await withCard(stage, approver), operationId, apiApproval }
}

/** Replies that the channel refused, throttled half way, or never answered. */
async function recordReplies(stage: Stage) {
  const [undelivered, throttled, sending] = Array.from({ length: 3 }, () => stage.activities())
  const met = new Set()
  stage.connector.intercept = ({ conversationId: id, activity }) => {
    if (activity?.text !== 'two') return
    met.add(id)
    if (id === undelivered.id) return { status: 400 }
    return id === throttled.id ? { status: 429, headers: { 'retry-after': '120' } } : never()
  }
  for (const chat of [undelivered, throttled]) await stage.post(chat.message('/three'))
  await stage.hears(undelivered, 'three')
  begin(stage, '/three', sending)
  await waitFor(() => met.size === 3)
  return { undelivered, throttled, sending }
}

/** Turns that are under way when the host is killed. */
async function recordRunning(stage: Stage) {
  stage.model.script = (request) => (request.userText.startsWith('thinking') ? never() : echoScript(request))
  const chats = {
    inModel: begin(stage, 'thinking in a chat'),
    inTool: begin(stage, use('act', 'held never')),
    inSafeTool: begin(stage, use('look', 'held safe')),
    betweenSteps: begin(stage, '/steps held'),
  }
  const background = await stage.ask('thinking in the background', undefined, { background: true })
  await waitFor(() => ['held never', 'held safe', 'held gap'].every(stage.count))
  await waitFor(() => stage.model.requests.filter(({ userText }) => userText.startsWith('thinking')).length === 2)
  const { message: waitingInput } = begin(stage, '/count', chats.inModel)
  await waitFor(async () => (await stage.thread(chats.inModel)).waitingInputs === 1)
  return { ...chats, background, waitingInput }
}

/** Two hosts are killed in turn. The second finds what the first left, and lacks a type that the first had. */
export async function recordAgent({ stage, proxy, startHost }: Studio) {
  const first = await startHost({ TURN_LEASE_SECONDS: '8' })
  const settled = await recordSettled(stage)
  const [blocked, halfErased, leaver] = Array.from({ length: 3 }, () => stage.activities())
  await stage.say(blocked, '/deposit', 'balance 1250')
  await stage.say(halfErased, 'half-erased secret '.repeat(200), 'Echo')
  await stage.say(leaver, 'personal secret', 'Echo')
  await stage.ok('POST', 'storage/write', {
    changes: { [`users/${leaver.user.id}/profile`]: { a: 'personal secret' } },
  })
  const [{ id: halfErasedId }] = await Promise.all([halfErased, blocked, leaver].map((it) => stage.reaches(it, 'idle')))
  const unknown = begin(stage, use('act', 'held unknown'))
  const unknownStep = begin(stage, '/step held step')
  await waitFor(() => ['held unknown', 'held step'].every(stage.count))
  const tombstone = proxy.barrier('delete')
  stage.call('DELETE', `threads/${halfErasedId}`).catch(() => {})
  await tombstone.reached
  await first.kill()

  const second = await startHost({ WITHOUT_MONEY: '1' })
  const waiting = await recordWaiting(stage)
  await stage.say(blocked, '/balance', 'cannot open')
  for (const chat of [unknown, unknownStep]) {
    await waitFor(() => stage.connector.messages(chat.id).length, 'a takeover', 120_000)
    await stage.reaches(chat, 'trouble')
  }
  const running = await recordRunning(stage)
  const replies = await recordReplies(stage)
  const erasure = proxy.barrier(({ kind, url }) => kind === 'delete' && url.includes('/data/'))
  stage.call('POST', 'users/erase', { userId: leaver.user.aadObjectId }).catch(() => {})
  await erasure.reached
  await second.kill()
  return { ...settled, ...waiting, ...running, ...replies, blocked, unknown, unknownStep, halfErasedId, leaver }
}
