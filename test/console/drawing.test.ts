import { jsonText } from '../../src/console/format'
import { barsOf, scaleOf } from '../../src/console/thread/bars'
import { mergeTurns, turnOf } from '../../src/console/thread/journal'
import { differences } from '../../src/console/thread/state-diff'

const at = (ms) => new Date(ms).toISOString()
const entries = (...events) => events.map(([ms, event], n) => ({ sequence: n + 1, turn: 1, time: at(ms), event }))
const usage = { inputTokens: 1200, outputTokens: 7 }
const pay = { executionId: 'e1', toolName: 'pay' }
const spans = (bars) => bars.map(({ label, from, to, note }) => [label, from, to, note])

describe('the timeline', () => {
  const events = entries(
    [100, { type: 'input', kind: 'message', text: 'hi', waitedMs: 40 }],
    [400, { type: 'step', durationMs: 290, usage }],
    [410, { type: 'toolStart', ...pay }],
    [5000, { type: 'retry', cause: 'takeover', attempt: 2 }],
    [5010, { type: 'toolStart', ...pay }],
    [5100, { type: 'toolEnd', ...pay, status: 'failed' }],
    [5200, { type: 'turnEnd', status: 'completed', usage }],
  )

  test('places each part of a turn that was taken over', () => {
    const deliveries = [{ status: 'delivered', time: at(5300), attempts: 2 }]
    expect(spans(barsOf({ turn: 1, finished: true, events, deliveries }, 9000))).toEqual([
      ['Queued', 60, 100, undefined],
      ['Model', 110, 400, '1,200 in, 7 out'],
      ['pay', 410, 5010, 'interrupted'],
      ['Takeover', 5000, 5000, 'attempt 2'],
      ['pay', 5010, 5100, 'failed'],
      ['Delivery', 5200, 5300, '2 attempts'],
    ])
  })

  test.each([
    [
      'each call',
      { durationMs: 4000 },
      1000,
      [
        ['Model failed', 0, 4000],
        ['Model retry', 4000, 4600],
        ['Model', 4600, 5600],
      ],
    ],
    [
      'only the step with its retries',
      {},
      5600,
      [
        ['Model failed', 0, 4000],
        ['Model', 4000, 5600],
      ],
    ],
  ])('counts a retry once where the journal times %s', (_name, failed, durationMs, wanted) => {
    const events = entries(
      [0, { type: 'input', kind: 'message', text: 'hi' }],
      [4000, { type: 'retry', cause: 'model', attempt: 1, ...failed }],
      [5600, { type: 'step', durationMs, usage }],
    )
    expect(spans(barsOf({ turn: 1, finished: true, events }, 0)).map((span) => span.slice(0, 3))).toEqual(wanted)
  })

  test('shows how long a stopped turn had waited', () => {
    const events = entries(
      [0, { type: 'input', kind: 'message', text: 'hi' }],
      [7000, { type: 'text', text: 'Stopped.' }],
      [7000, { type: 'turnEnd', status: 'completed', usage, stopped: 'operator' }],
    )
    expect(barsOf({ turn: 1, finished: true, events }, 0)).toMatchObject([{ from: 0, to: 7000 }])
  })

  test('draws a running tool up to now, and never backwards when the browser’s clock is behind', () => {
    const turn = { turn: 1, finished: false, events: events.slice(0, 3) }
    expect(barsOf(turn, 900).at(-1)).toMatchObject({ label: 'pay', to: 900, running: true })
    expect(barsOf(turn, 0).at(-1)).toMatchObject({ from: 410, to: 410 })
  })

  test('is not flattened by a delivery a day later', () => {
    const deliveries = [{ status: 'delivered', time: at(86_400_000), attempts: 1 }]
    expect(scaleOf(barsOf({ turn: 1, finished: true, events, deliveries }, 0), events).length).toBeLessThan(12_000)
  })

  test('is the same whether the stream or a stale page arrives first', () => {
    const stale = [{ turn: 1, finished: false, events: events.slice(0, 4) }]
    const streamed = events.slice(2).map(turnOf)
    const whole = [{ turn: 1, finished: true, events }]
    expect(mergeTurns(stale, streamed)).toEqual(whole)
    expect(mergeTurns(mergeTurns([], streamed), stale)).toEqual(whole)
  })
})

test('a change of state is given by its smallest parts', () => {
  const before = { same: { a: [1] }, list: [1, 2], gone: null, kind: [], 'a.b': 1 }
  const after = { same: { a: [1] }, list: [1, 3, 4], constructor: 0, kind: {}, 'a.b': '1' }
  expect(differences(before, after)).toEqual([
    { path: 'state.list[1]', before: 2, after: 3 },
    { path: 'state.list[2]', after: 4 },
    { path: 'state.gone', before: null },
    { path: 'state.kind', before: [], after: {} },
    { path: 'state["a.b"]', before: 1, after: '1' },
    { path: 'state.constructor', after: 0 },
  ])
})

test('arguments cannot hide behind a mark that reverses text', () => {
  expect(jsonText({ file: 'a\u202etxt.exe' })).toBe('{"file":"a\\u202etxt.exe"}')
})
