import { pack } from '../../src/record/format/packing'
import { openHead } from '../../src/record/format/stored-head'
import { emptyHead } from '../../src/record/head'

const fields = { id: 'e', turn: 1, at: 0, replies: { json: '[]' }, reply: 0, part: 0, status: 'queued' }
const approver = { threadId: 'ada', executionId: 'x1' }
const request = { destination: 'ada', executionId: 'x1' }
const edits = { messageId: 'm1', expiresAt: 5 }
const report = { json: '{"number":1}' }

test.each([
  ['replies', { replyTo: { id: 'm0' } }, { replyTo: { id: 'm0' } }],
  ['request', { approver }, request],
  ['edit', { approver, edits }, { ...request, ...edits }],
  ['threadMessage', { letter: { threadId: 'parent', report } }, { destination: 'parent', report }],
  ['threadMessage', { letter: { threadId: 'child' } }, { destination: 'child' }],
])('an outbox entry of format 2 opens with the kind %s', (kind, stored, opened) => {
  const { format: _format, ...head } = emptyHead(0)
  const outbox = { unsent: [{ ...fields, ...stored }], undelivered: [] }
  const { unsent } = openHead({ format: 2, ...pack({ ...head, outbox }) }, 'The thread').outbox
  expect(unsent).toEqual([{ ...fields, kind, ...opened }])
})
