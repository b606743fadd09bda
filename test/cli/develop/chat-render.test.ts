import { render, replySchema } from '../../../src/cli/develop/chat-render'

test('the sources that a reply cites are listed under it', () => {
  const citation = [
    { position: 1, appearance: { name: 'Returns', url: 'https://policies.example.com/returns' } },
    { position: 3, appearance: { name: 'Handbook' } },
  ]
  const reply = replySchema.parse({
    type: 'message',
    text: 'Yes [1][3].',
    entities: [{ type: 'mention' }, { citation }],
  })
  expect(render(reply).lines).toEqual([
    'Yes [1][3].',
    '[1] Returns, https://policies.example.com/returns',
    '[3] Handbook',
  ])
})

test("a card's date and time are written in the reader's zone", () => {
  const at = '2027-01-06T06:42:40Z'
  const content = { body: [{ type: 'TextBlock', text: `Expires {{DATE(${at}, SHORT)}} at {{TIME(${at})}}` }] }
  const { lines } = render({ type: 'message', attachments: [{ contentType: 'card', content }] })
  expect(lines).toEqual([`| Expires ${new Date(at).toLocaleDateString()} at ${new Date(at).toLocaleTimeString()}`])
})
