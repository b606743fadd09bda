import { TurnkeepError } from '../../../src/errors'
import { Admission } from '../../../src/frontends/bot/access/admission'
import { dispatch } from '../../../src/frontends/bot/incoming/dispatch'
import * as messages from '../../../src/frontends/bot/messages-route'
import { createServer } from '../../../src/http/server'
import { buildActivity } from '../../support/connector'

/** Posts an activity that waits for its replies, to an engine that answers as `ask` does. */
async function answerWhen(ask: () => Promise<never>) {
  const app = {
    engine: { ask },
    channel: { admission: new Admission({ local: true }), flows() {} },
    dispatch: (inbound) => dispatch(inbound, {}),
    log() {},
  }
  const serve = createServer(messages, { name: 'messages', keyed: false, app: async () => app, log() {} })
  const body = JSON.stringify(
    buildActivity({ conversation: { id: 'chat' }, text: 'Hello', deliveryMode: 'expectReplies' }),
  )
  const answer = await serve(new Request('http://127.0.0.1/api/messages', { method: 'POST', body }), ['messages'])
  return [answer.status, (await answer.json()).code, answer.headers.get('retry-after')]
}

test.each([
  ['turn_not_started', 503, '5'],
  ['turn_still_running', 503, '5'],
  ['type_not_registered', 503, '5'],
  ['inbox_full', 429, '5'],
  ['bot_uninstalled', 409, null],
  ['answer_expired', 410, null],
  ['sign_in_not_configured', 501, null],
])('answers %s with %i', async (code, status, retryAfter) => {
  expect(await answerWhen(() => Promise.reject(new TurnkeepError(code, 'No.')))).toEqual([status, code, retryAfter])
})

test.each([new Error('secret'), 'not even an error'])(
  'never acknowledges after an unexpected failure',
  async (error) => {
    expect(await answerWhen(() => Promise.reject(error))).toEqual([503, 'storage_unavailable', '5'])
  },
)

test('answers before the channel gives up, if the engine hangs', async () => {
  jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask', 'setImmediate'] })
  try {
    const answer = await answerWhen(() => new Promise(() => jest.advanceTimersByTime(9999)))
    expect(answer).toEqual([503, 'storage_unavailable', '5'])
  } finally {
    jest.useRealTimers()
  }
})
