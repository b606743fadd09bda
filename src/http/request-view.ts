// How the HTTP API names a request to a person, and describes its fields.
import type { ApprovalReply } from '../engine/ports'

type Field = NonNullable<ApprovalReply['fields']>[number]

export type FieldView = Pick<Field, 'name' | 'label' | 'kind' | 'value'> & { required: boolean }

/** The id names the arguments as they were shown, so that nobody approves what another approver has changed since. */
export const requestIdOf = (threadId: string, executionId: string, revision = 0): string =>
  `${threadId}.${executionId}.${revision}`

export const fieldView = ({ empty, ...field }: Field): FieldView => ({ ...field, required: !empty })
