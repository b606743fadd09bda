// The figures in docs/performance.md. FIGURES=1 prints them.
import { createFleet, MINUTE, refusal, SECOND } from './fleet'

const print = (figures) => process.env.FIGURES && console.log(expect.getState().currentTestName, figures)
const people = (count) => Array.from({ length: count }, (_, n) => `p${n}`)
const answers = (fleet) => fleet.sent.filter(({ text }) => text.startsWith('Echo'))

test.each([
  [500, 30, 503, undefined],
  [500, 0.5, 503, undefined],
  [500, 1, 429, 2000],
  [20, 10, 500, undefined],
  [1, 10, 503, undefined],
  [1, 10, 429, 2000],
])(
  '%i conversations outlast %d minutes of status %i',
  async (count, minutes, status, retryAfterMs) => {
    const fleet = createFleet()
    const endsAt = minutes * MINUTE
    fleet.model = () => (fleet.now() < endsAt ? refusal(status, retryAfterMs) : undefined)
    // They write at the same moment, before any instance knows of the outage.
    for (const from of people(count)) fleet.say(from, { from })
    await fleet.pass(endsAt + 2 * MINUTE)

    const calls = new Map()
    for (const { text, at, refused } of fleet.calls) {
      if (refused && at < 10 * MINUTE) calls.set(text, (calls.get(text) ?? 0) + 1)
    }
    print({
      lastAnswerSeconds: (answers(fleet).at(-1).at - endsAt) / SECOND,
      mostCallsInTenMinutes: Math.max(...calls.values()),
      meanCallsInTenMinutes: [...calls.values()].reduce((a, b) => a + b) / count,
      longestRunSeconds: fleet.longestMs / SECOND,
      wakeUpsEach: fleet.wakeUps / count,
    })
    for (const from of people(count))
      expect(fleet.texts(from)).toEqual([expect.stringContaining('delayed'), `Echo: ${from}`])
    expect(fleet.logged('turn.failed')).toEqual([])
    expect(Math.max(...calls.values())).toBeLessThanOrEqual(8)
    expect(fleet.longestMs).toBeLessThan(10 * SECOND)
    // After the first burst, each of the three instances probes at most once in five seconds.
    const probes = fleet.calls.filter(({ at, refused }) => refused && at > 10 * SECOND)
    expect(probes.length).toBeLessThanOrEqual((3 * endsAt) / (5 * SECOND))
  },
  300_000,
)

test.each([10, 60])(
  '2,000 prompts all arrive under 300 requests a minute, counted each %i s, and people who chat are answered in a minute',
  async (windowSeconds) => {
    const everyone = people(2000)
    const run = ({ send }) => Promise.all(everyone.map((userId) => send({ userId, prompt: 'Write the digest.' })))
    const fleet = createFleet({ schedules: { digest: { cron: '0 1 8 * * *', run } } })
    const windowMs = windowSeconds * SECOND
    const used = []
    fleet.model = () => {
      const window = Math.floor(fleet.now() / windowMs)
      if ((used[window] ??= 0) < 5 * windowSeconds) return void used[window]++
      return refusal(429, Math.ceil((windowMs - (fleet.now() % windowMs)) / SECOND) * SECOND)
    }
    await fleet.act(async (engine) => {
      for (const from of everyone) {
        const { threadId, conversation, address } = fleet.submission('', { from })
        await engine.updateAddress(threadId, conversation, address)
      }
    })
    await fleet.act((engine) => engine.tick())
    // Half of those who chat have a digest waiting in the same conversation.
    const chats = Array.from({ length: 80 }, (_, n) => ({
      from: n % 2 ? `p${n}` : `q${n}`,
      afterMs: 55_000 + n * 5300,
    }))
    const startedAt = fleet.now()
    for (const chat of chats) fleet.say(`Hello from ${chat.from}`, chat)
    await fleet.pass(15 * MINUTE)

    const digests = answers(fleet).filter(({ text }) => text.includes('digest'))
    const waits = chats.map(({ from, afterMs }) => {
      return fleet.sent.find(({ text }) => text === `Echo: Hello from ${from}`).at - startedAt - afterMs
    })
    print({
      lastDigestMinutes: (digests.at(-1).at - MINUTE) / MINUTE,
      longestChatSeconds: Math.max(...waits) / SECOND,
      medianChatSeconds: waits.toSorted((a, b) => a - b)[40] / SECOND,
      refusedCalls: fleet.calls.filter(({ refused }) => refused).length,
      wakeUps: fleet.wakeUps,
    })
    expect(digests.map(({ to }) => to).sort()).toEqual(everyone.toSorted())
    expect(fleet.logged('turn.failed')).toEqual([])
    expect(Math.max(...waits)).toBeLessThanOrEqual(MINUTE)
  },
  300_000,
)
