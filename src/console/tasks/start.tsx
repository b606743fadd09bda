import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Task, Workflow } from '../api/shapes'
import { change } from '../api/threads'
import { withTypedJson } from '../api/typed-json'
import { Dialog } from '../parts/actions'
import { Json } from '../parts/values'
import { taskLink } from '../place'

interface Schema {
  type?: string
  default?: unknown
  enum?: unknown[]
  properties?: Record<string, Schema>
  required?: string[]
}

const blanks: Record<string, unknown> = { string: '', number: 0, integer: 0, boolean: false, array: [] }

/** The least that the schema asks for, to be filled in. */
function outlineOf(schema: Schema = {}): unknown {
  const { type = '', properties = {}, required = [] } = schema
  if (type !== 'object') return schema.default ?? schema.enum?.[0] ?? blanks[type] ?? null
  return Object.fromEntries(required.map((name) => [name, outlineOf(properties[name])]))
}

const textAtFirst = (workflow?: Workflow): string =>
  workflow ? JSON.stringify(outlineOf(workflow.inputSchema as Schema | undefined), null, 2) : ''

export function StartTask({ workflows, chosen }: { workflows: Workflow[]; chosen?: string }): VNode {
  const named = (wanted?: string): Workflow | undefined => workflows.find(({ name }) => name === wanted)
  const [workflow, setWorkflow] = useState(named(chosen) ?? workflows[0])
  const [text, setText] = useState(textAtFirst(workflow))
  // One dialog begins one task, however often it is confirmed after an answer was lost.
  const [key] = useState(() => crypto.randomUUID())

  const choose = (event: Event): void => {
    const now = named((event.currentTarget as HTMLSelectElement).value)
    setWorkflow(now)
    setText(textAtFirst(now))
  }
  const start = async (): Promise<string> => {
    const body = workflow ? withTypedJson({ workflow: workflow.name }, 'input', text.trim()) : { prompt: text }
    const { id } = await change<Task>('POST', 'tasks', { body, headers: { 'idempotency-key': key } })
    location.hash = taskLink(id)
    return 'Started the task.'
  }
  return (
    <Dialog title="Start a task" confirm="Start task" act={start}>
      <label>
        Workflow
        <select value={workflow?.name ?? ''} onChange={choose}>
          {workflows.map(({ name }) => (
            <option value={name}>{name}</option>
          ))}
          <option value="">None: give the agent a prompt</option>
        </select>
      </label>
      {workflow?.description && <p class="quiet">{workflow.description}</p>}
      <label>
        {workflow ? 'Input, as JSON' : 'Prompt'}
        <textarea
          class={workflow && 'code'}
          rows={6}
          required
          spellcheck={!workflow}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      {workflow?.inputSchema && (
        <details>
          <summary class="quiet">The input’s schema</summary>
          <Json value={workflow.inputSchema} />
        </details>
      )}
    </Dialog>
  )
}
