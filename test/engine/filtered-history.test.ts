import { scriptedModel, testAgent } from 'turnkeep/testing'

const FILTERED = { status: 400, message: 'content_filter' }

function chatWith(filters, summarise = (text) => text.match(/order \d+/g)?.join(', ') ?? 'Nothing.') {
  const model = scriptedModel(({ messages, instructions, text }) => {
    const isSummary = instructions.startsWith('Summarise')
    if (filters(JSON.stringify(messages), isSummary)) return FILTERED
    return isSummary ? summarise(text) : text === 'quote it' ? 'It says POISON.' : 'ok'
  })
  return { model, chat: testAgent({}, { model }) }
}

test('history that the filter stops is summarised without that part, and the next message is answered', async () => {
  const { chat, model } = chatWith((prompt) => prompt.includes('POISON'))
  for (let n = 0; n < 8; n++) await chat.say(`order ${n} ${'words '.repeat(100)}`)
  await chat.say('quote it')
  expect(await chat.say('next')).toEqual(['ok'])
  expect(JSON.stringify(model.prompts.at(-1))).toMatch(/order 0, order 1, .*order 6/)
  const asked = model.prompts.length
  expect([await chat.say('again'), model.prompts.length]).toEqual([['ok'], asked + 1])
})

test('a summary that the filter stops is given up too', async () => {
  let summaries = 0
  const { chat } = chatWith(
    (prompt, isSummary) => prompt.includes('POISON') && (!isSummary || summaries > 0),
    () => (summaries++, 'It said POISON.'),
  )
  await chat.say('quote it')
  expect(await chat.say('next')).toEqual(['ok'])
})

test.each([
  ['the message', (prompt) => prompt.includes('second')],
  ['the message after that history', (prompt) => prompt.includes('first') && prompt.includes('second')],
  ['everything for a while', (prompt) => /second|Turnkeep/.test(prompt)],
])('if the filter stops %s, the turn fails and the history stays', async (_name, filters) => {
  const { chat } = chatWith(filters)
  await chat.say('first')
  expect(await chat.say('second')).toEqual([expect.stringContaining('content filter')])
  expect((await chat.history()).map(({ content }) => content)).toEqual(['first', 'ok'])
})
