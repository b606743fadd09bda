import { use, type Stage } from '../stage'

/** Conversations that have no work left, each with what the release exported for it. */
export async function recordSettled(stage: Stage) {
  const { ask, ok, say } = stage
  // Each of these turns fills a segment, and 64 segments make one of the third level.
  const long = [await ask('/count')]
  for (let turn = 1; turn <= 70; turn++) long.push(await ask(`long ${turn} ${'x'.repeat(1600)}`, long.at(-1)))
  long.push(await ask('/count', long.at(-1)))
  const branch = await ask('on the branch', long[20])

  const compacted = [await ask(use('act', 'before the summary'))]
  for (let turn = 1; turn <= 6; turn++) compacted.push(await ask(`old ${turn} ${'y'.repeat(300)}`, compacted.at(-1)))
  const { script } = stage.model
  stage.model.script = (request) => (request.tools ? script(request) : 'The gist of it.')
  stage.model.next({ fault: 'overflow' })
  compacted.push(await ask('after the summary', compacted.at(-1)))
  stage.model.script = script

  const chat = stage.activities()
  const message = await say(chat, '/count', 'count 1')
  await say(chat, '/hoard', 'hoarded')
  await say(chat, use('act', 'long ago'), 'did long ago')
  const proactive = { userId: chat.user.id, text: 'unprompted' }
  await ok('POST', 'proactive', proactive, { 'idempotency-key': 'proactive-key' })
  await stage.hears(chat, 'unprompted')
  const { id } = await stage.reaches(chat, 'idle')

  const keyed = await ask(use('act', 'keyed'), undefined, {}, { 'idempotency-key': 'response-key' })
  await ok('POST', 'storage/write', { changes: { 'odd key/é?#': { n: 1 }, huge: { text: 'z'.repeat(2_200_000) } } })

  const erased = stage.activities()
  const erasedMessage = await say(erased, 'erased secret', 'Echo')
  const erasedId = (await stage.reaches(erased, 'idle')).id
  await ok('DELETE', `threads/${erasedId}`)

  const threadIds = [long[0].thread_id, branch.thread_id, compacted[0].thread_id, id]
  return {
    exports: await Promise.all(threadIds.map((threadId) => ok('GET', `threads/${threadId}/export`))),
    long: { early: long[3], last: long.at(-1) },
    compacted: { early: compacted[1], last: compacted.at(-1) },
    chat: { ...chat, message, proactive },
    erased: { ...erased, message: erasedMessage, threadId: erasedId },
    ...{ branch, keyed },
  }
}
