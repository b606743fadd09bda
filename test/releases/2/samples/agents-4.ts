import { defineAgent } from 'turnkeep'

export default defineAgent({
  beforeTurn: ({ user }) =>
    user ? { sources: [{ title: 'Refunds', text: 'Within 30 days.' }] } : { reply: 'Please sign in.' },
  beforeReply: ({ text }) => text.replace(/\d{16}/g, '[hidden]'),
  afterTurn: ({ storage, threadId, turn, usage }) => storage.write({ [`usage/${threadId}/${turn}`]: { usage } }),
})
