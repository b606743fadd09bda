// Translates between A2A's messages and tasks and the engine's.
import { Role, TaskState, type Artifact, type Message, type Part, type Task, type TaskStatus } from '@a2a-js/sdk'
import { ContentTypeNotSupportedError, RequestMalformedError } from '@a2a-js/sdk/errors'
import { z } from 'zod'
import type { DelegatedMessage } from '../../engine/delegation/delegation'
import type { DelegatedTask, Product, State } from '../../engine/delegation/view'
import { fileAt, type FilePart } from '../../engine/door/content'
import { digest, sortedJson } from '../../engine/door/ids'

const MAX_FILES = 100

const id = z.union([z.string(), z.number()]).nullish()
const bytes = z.string().refine((text) => !/[^\w+/=\s-]/.test(text), 'Give the bytes in base64, with no prefix.')
/** Version 0.3 tells a file's kind by which field is there, and some callers write the other as null. */
const oldFile = z
  .looseObject({ bytes: bytes.nullish() })
  .transform((file) => Object.fromEntries(Object.entries(file).filter(([, value]) => value !== null)))
const givenPart = z
  .looseObject({ raw: bytes.nullish(), file: oldFile.nullish() })
  .refine(({ kind, file }) => kind !== 'file' || file, 'A part of the kind "file" needs a "file".')

/** The SDK would turn what is not base64 into other bytes, and report a malformed part as a fault of the server. */
export const sendParams = z.looseObject({
  message: z.looseObject({ messageId: id, contextId: id, taskId: id, parts: z.array(givenPart) }),
  // Version 0.3 waits when there is no configuration, and so it does when that is silent.
  configuration: z
    .looseObject({
      blocking: z
        .boolean()
        .nullish()
        .transform((waits) => waits ?? true),
    })
    .nullish(),
})

function fileOf({ content, filename, mediaType }: Part): FilePart[] {
  if (content?.$case !== 'raw' && content?.$case !== 'url') return []
  // The engine finds a file's real type, so a missing or odd one does no harm.
  const [type = 'application/octet-stream'] = /^[\w.+-]+\/[\w.+-]+/.exec(String(mediaType).trim()) ?? []
  const url =
    content.$case === 'url' ? String(content.value) : `data:${type};base64,${content.value.toString('base64')}`
  if (url === '' || /;base64,\s*$/i.test(url)) throw new RequestMalformedError('A file is empty.')
  const file = fileAt(url, String(filename).slice(0, 200))
  if (file) return [file]
  throw new ContentTypeNotSupportedError('This agent fetches no file from an address. Send its bytes.')
}

/**
 * The agent gets data as JSON text. A number too large for a double has become a string of its digits by now.
 * Fields are sorted, because protobuf keeps no order, and a repeated message must read the same.
 */
function textOf({ content }: Part): string[] {
  if (content?.$case === 'raw' || content?.$case === 'url') return []
  const text: unknown = content?.$case === 'data' ? sortedJson(content.value) : content?.value
  if (typeof text === 'string') return [text]
  throw new RequestMalformedError('Each part needs a text, data or a file.')
}

export function delegatedMessage(message: Message | undefined): DelegatedMessage {
  if (!message?.messageId.trim()) throw new RequestMalformedError('The message needs a "messageId".')
  const { messageId: key, role, parts, contextId, taskId } = message
  if (role !== Role.ROLE_USER) throw new RequestMalformedError("The message's role must be the user's.")
  const files = parts.flatMap(fileOf)
  if (files.length > MAX_FILES) throw new RequestMalformedError(`A message may hold ${MAX_FILES} files.`)
  const text = parts.flatMap(textOf).join('\n')
  return { key, text, files, conversation: String(contextId), taskId: String(taskId).trim() }
}

export const STATES: Record<State, TaskState> = {
  working: TaskState.TASK_STATE_WORKING,
  waiting: TaskState.TASK_STATE_WORKING,
  // The protocol puts approvals here, and lets them be given out of band.
  awaitingPerson: TaskState.TASK_STATE_AUTH_REQUIRED,
  needsOperator: TaskState.TASK_STATE_INPUT_REQUIRED,
  completed: TaskState.TASK_STATE_COMPLETED,
  // The protocol has no other state that ends a task without inviting a retry.
  incomplete: TaskState.TASK_STATE_COMPLETED,
  failed: TaskState.TASK_STATE_FAILED,
  cancelled: TaskState.TASK_STATE_CANCELED,
}

const part = (content: Part['content'], mediaType: string, filename = ''): Part => ({
  ...{ content, mediaType, filename },
  metadata: undefined,
})

const textPart = (value: string): Part => part({ $case: 'text', value }, 'text/plain')

function messageOf({ id, conversation }: DelegatedTask, role: Role, texts: string[]): Message {
  return {
    ...{ messageId: digest([id, role, texts], 32), taskId: id, contextId: conversation, role },
    ...{ parts: texts.map(textPart), metadata: undefined, extensions: [], referenceTaskIds: [] },
  }
}

const artifact = (artifactId: string, name: string, content: Part): Artifact => ({
  ...{ artifactId, name, parts: [content] },
  ...{ description: '', metadata: undefined, extensions: [] },
})

export const ANSWER = 'answer'
export const answerArtifact = (text: string): Artifact => artifact(ANSWER, ANSWER, textPart(text))

function artifactOf(product: Product, index: number): Artifact {
  if (product.kind === 'reply') return artifact(`reply-${index}`, 'earlier reply', textPart(product.text))
  if (product.kind === 'file') {
    const { name, contentType, base64 } = product
    return artifact(
      `file-${index}`,
      name,
      part({ $case: 'raw', value: Buffer.from(base64, 'base64') }, contentType, name),
    )
  }
  const [id, mediaType] =
    product.kind === 'output'
      ? [ANSWER, 'application/json']
      : [`card-${index}`, 'application/vnd.microsoft.card.adaptive']
  return artifact(id, id, part({ $case: 'data', value: product.data }, mediaType))
}

/** Some callers read only the artifacts of a completed task, so one that is incomplete says so there too. */
export function artifactsOf({ state, reply, note }: DelegatedTask, products: Product[]): Artifact[] {
  const text = state === 'incomplete' ? note : state === 'completed' && reply
  const hasOutput = products.some(({ kind }) => kind === 'output')
  return [...(text && !hasOutput ? [answerArtifact(text)] : []), ...products.map(artifactOf)]
}

export function statusOf(task: DelegatedTask): TaskStatus {
  const { state, reply, note, updatedAt } = task
  const message = note === undefined ? undefined : messageOf(task, Role.ROLE_AGENT, [reply, note].filter(Boolean))
  return { state: STATES[state], message, timestamp: updatedAt }
}

export const metadataOf = ({ state, acted }: DelegatedTask): object => ({ turnkeep: { status: state, acted } })

export function taskOf(task: DelegatedTask, artifacts: Artifact[], historyLength = 1): Task {
  const { id, conversation, request } = task
  const history = historyLength > 0 && request ? [messageOf(task, Role.ROLE_USER, [request])] : []
  return { id, contextId: conversation, status: statusOf(task), artifacts, history, metadata: metadataOf(task) }
}
