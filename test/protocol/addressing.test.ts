import { replyOf } from '../../src/engine/replies/given-replies'
import { addressed } from '../../src/protocol/replies/outbox'

test('a card that replaces the pressed one leaves the ending of the stream to another message', () => {
  const card = replyOf({ type: 'AdaptiveCard' })
  const turn = { input: { kind: 'message' }, stream: { state: 'open' } }
  expect(addressed({ chat: {} } as never, turn as never, { text: '', replaces: 'pressed' }, [card])).toEqual([
    { kind: 'text', text: 'Done.', stream: 'open' },
    { ...card, replaces: 'pressed' },
  ])
})
