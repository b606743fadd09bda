// Stands in for Bot Service: it takes replies, and holds users' tokens.
import type { Attachment } from '../agent/attachments'
import type { Channel } from '../engine/ports'
import type { ApprovalReply, Reply } from '../record/head'
import { Unrecorded } from './unrecorded'
import type { Host } from './virtual/host'

/** A file that the agent has sent. */
export interface TestFile {
  type: 'file'
  name: string
  contentType: string
  bytes: Uint8Array
}

export interface TestApproval {
  type: 'approval'
  executionId: string
  toolName: string
  input: unknown
}

export interface TestForm {
  type: 'form'
  executionId: string
  /** The name that the workflow gave it. */
  name: string
  text: string
  /** The names of its fields. */
  fields: string[]
}

/** A text as it is, a form, a request for approval or to sign in, or the activity that carries a card. */
export type TestReply =
  | string
  | TestApproval
  | TestForm
  | TestFile
  | { type: 'signIn'; connection: string }
  | { type: 'message'; [field: string]: unknown }

function shown(reply: Reply & { base64?: string }): TestReply {
  if (reply.kind === 'file') {
    const { name, contentType, base64 = '' } = reply
    return { type: 'file', name, contentType, bytes: Buffer.from(base64, 'base64') }
  }
  if (reply.kind === 'text') return reply.text
  if (reply.kind === 'activity') return reply.activity as TestReply
  const { executionId, toolName, input, form, fields = [] } = reply
  if (form)
    return { type: 'form', executionId, name: toolName, text: form.text, fields: fields.map(({ name }) => name) }
  return { type: 'approval', executionId, toolName, input }
}

export class TestChannel {
  /** Every reply, with the thread of the conversation that got it. */
  readonly delivered: { to: string; reply: TestReply }[] = []
  /** The forms and requests for approval among them, with the thread that asks. */
  readonly approvals: (ApprovalReply & { to: string })[] = []
  readonly unrecorded = new Unrecorded<void>()
  readonly #tokens = new Map<string, string>()
  readonly #files = new Map<string | undefined, Attachment>()

  /** Cards for which `withholds` is true are taken, and shown to nobody. */
  constructor(private readonly withholds: (reply: Reply) => boolean) {}

  signIn(userId: string, connection: string, token: string): void {
    this.#tokens.set(JSON.stringify([userId, connection]), token)
  }

  /** Keeps a file for the agent to fetch, as Teams does. */
  upload(attachment: Attachment): Attachment {
    const { contentType, name } = attachment
    if (!attachment.bytes) return attachment
    const contentUrl = `test:files/${this.#files.size + 1}`
    this.#files.set(contentUrl, attachment)
    return { contentType, name, contentUrl }
  }

  /** The channel, as this host reaches it. An address is `{ to: threadId }`. */
  from(host: Host): Channel {
    return {
      render: async (reply, _address, readFile) => [
        { body: reply.kind === 'file' ? { ...reply, base64: await readFile(reply) } : reply },
      ],
      send: async (address, body) => {
        const reply = body as Reply
        const sent = { to: String(address.to), reply: shown(reply) }
        const question = JSON.stringify(sent)
        const from = reply.kind === 'approval' ? reply.threadId : sent.to
        const what = typeof sent.reply === 'string' ? JSON.stringify(sent.reply.slice(0, 60)) : 'a card'
        const take = (): void => {
          if (this.withholds(reply)) return
          this.delivered.push(sent)
          if (reply.kind === 'approval') this.approvals.push({ ...reply, to: sent.to })
        }
        await host.call('channel', `send ${what}`, () => this.unrecorded.once(question, from, take))
        this.unrecorded.heard(question)
        return {}
      },
      download: async (_address, { contentUrl, contentType }, { maxBytes }) => {
        const bytes = await this.#files.get(contentUrl)?.bytes?.()
        if (!bytes) return { problem: 'outOfReach' }
        return bytes.length > maxBytes
          ? { problem: 'tooLarge' }
          : { bytes, mediaType: contentType.trim().toLowerCase() }
      },
      signIn: ({ user, connection }) => {
        const token = this.#tokens.get(JSON.stringify([user.id, connection]))
        return Promise.resolve(token === undefined ? { card: { type: 'signIn', connection } } : { token })
      },
    }
  }
}
