// The console's names for the HTTP API's answers. `npm run console-types` generates ./openapi from the OpenAPI document.
import type { components, operations } from './openapi'

type Schemas = components['schemas']

/** What an operation answers, by its id. */
export type Answer<Id extends keyof operations> = operations[Id]['responses'] extends {
  200: { content: { 'application/json': infer Body } }
}
  ? Body
  : never

export type Person = Schemas['User']
export type Thread = Schemas['Thread']
export type ThreadDetail = Answer<'getThread'>
export type Execution = Schemas['Execution']
export type Concern = Schemas['Concern']
export type Blockage = Extract<Concern, { kind: 'blockedCheckpoint' }>
export type Attention = Answer<'listAttention'>['attention'][number]

export type Turn = Schemas['Turn']
export type Entry = Schemas['Envelope']
export type JournalEvent = Schemas['ThreadEvent']
export type Tokens = Schemas['Usage']
export type Attachment = NonNullable<Turn['attachments']>[number]
export type Source = NonNullable<Turn['sources']>[number]
export type Checkpoint = Schemas['Checkpoint']
export type HistoryMessage = Schemas['Message']

export type Task = Schemas['Task']
export type Workflow = Answer<'listWorkflows'>['workflows'][number]
export type OpenRequest = Schemas['Request']
export type Field = OpenRequest['fields'][number]

export type Rating = Answer<'listFeedback'>['feedback'][number]
export type Controls = Answer<'setControls'>
export type UsageRow = Answer<'getUsage'>['usage'][number]

/** A page of any list, as the console holds it. */
export interface Page<T> {
  items: T[]
  cursor?: string
}
