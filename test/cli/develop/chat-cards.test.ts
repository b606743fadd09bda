import { z } from 'zod'
import { fieldsOfSchema } from '../../../src/agent/forms/check-values'
import { OpenCards } from '../../../src/cli/develop/chat-cards'
import { render } from '../../../src/cli/develop/chat-render'
import { approvalCards } from '../../../src/frontends/bot/approvals/approval-card'
import { clickOf } from '../../../src/frontends/bot/approvals/approval-click'
import { holding } from '../../../src/frontends/bot/outgoing/render'
import { approvalRequest } from '../../support/approval-request'

/** Gives what each line leads to: a question, the answer that the bot reads from the press, or a message. */
async function type(lines: string[], more = {}) {
  const fields = await fieldsOfSchema('Form', z.object({ size: z.enum(['S', 'L']).default('S'), note: z.string() }))
  const cards = new OpenCards()
  cards.add(render(holding(approvalCards(approvalRequest({}, { fields, ...more }), false)[0]) as never))
  return lines.map((line) => {
    const { question, activity } = cards.take(line)
    return question ?? clickOf(activity)?.answer ?? activity.text
  })
}

const form = { form: { text: 'Which?' } }

test('"submit" asks for each field of a form, and an empty line keeps what it holds', async () => {
  expect(await type(['Submit', '', 'very soon', 'submit'], form)).toMatchObject([
    'Size (S, L), now S',
    'Note',
    { kind: 'form', value: { size: 'S', note: 'very soon' } },
    'submit',
  ])
})

test("values can follow a button's name, and a sentence that begins with it is a message", async () => {
  expect(await type(['submit NOTE = very soon size=L'], form)).toMatchObject([
    { value: { size: 'L', note: 'very soon' } },
  ])
  expect(await type(['approve it if you like', 'approve size=L'])).toMatchObject([
    'approve it if you like',
    { approved: true, input: { size: 'L' } },
  ])
  expect(await type(['deny reason=Too dear'])).toMatchObject([{ approved: false, reason: 'Too dear' }])
})
