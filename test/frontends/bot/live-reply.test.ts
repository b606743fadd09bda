import { Live } from '../../../src/frontends/bot/outgoing/live-reply'

afterEach(() => jest.restoreAllMocks())

/** Gives the text at each of these times of the turn, and lets no timer fire. */
async function sentAfter(times, streams = true) {
  let now = 0
  jest.spyOn(Date, 'now').mockImplementation(() => 1e12 + now)
  const sent = []
  const post = async ({ text }: { text?: unknown }) => (sent.push(text), { id: 'stream' })
  const live = new Live(post, streams, { onStream: async () => true, onStop: async () => undefined })
  for (const [index, time] of times.entries()) {
    now = time
    live.update('word '.repeat(index + 1))
    for (let tick = 0; tick < 50; tick++) await null
  }
  live.close()
  return sent
}

test('a stream begins as soon as the answer is seen to come piece by piece, and then keeps its pace', async () => {
  expect(await sentAfter([700, 730, 760, 790])).toEqual(['word word '])
})

test.each([
  ['an answer that arrives all at once', [700, 701, 705], true],
  ['a turn that has only just begun', [10, 50, 200], true],
  ['a chat that takes no stream', [700, 730, 760], false],
])('%s gets no early stream', async (_name, times, streams) => {
  expect(await sentAfter(times, streams)).toEqual([])
})
