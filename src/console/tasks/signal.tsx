import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Task } from '../api/shapes'
import { change } from '../api/threads'
import { beginsLikeJson, withTypedJson } from '../api/typed-json'
import { Dialog } from '../parts/actions'
import { taskPath } from './names'

export function Signal({ task, event = '' }: { task: Task; event?: string }): VNode {
  const [name, setName] = useState(event)
  const [text, setText] = useState('')
  const send = async (): Promise<string> => {
    const [event, value] = [name.trim(), text.trim()]
    if (!event) throw new Error('An event needs a name.')
    const isJson = beginsLikeJson(value) || /^(".*"|true|false|null|-?(0|[1-9]\d*)(\.\d+)?)$/s.test(value)
    const body = isJson ? withTypedJson({}, 'value', value) : { value: value || undefined }
    const { endedAt, ending } = await change<Task>('POST', taskPath(task.id, 'events', event), { body })
    if (endedAt ?? ending) return 'The task had already ended, or was ending, so the event changed nothing.'
    return `Sent “${event}”. Only the first event of a name counts, and only until its wait has ended.`
  }
  return (
    <Dialog title="Send the task an event" confirm="Send event" act={send}>
      <label>
        Name
        <input required spellcheck={false} value={name} onInput={({ currentTarget }) => setName(currentTarget.value)} />
      </label>
      <label>
        Value, as text or JSON
        <textarea rows={3} value={text} onInput={({ currentTarget }) => setText(currentTarget.value)} />
      </label>
      <p class="quiet">
        Put a number in quotes to send it as text. An event that the task does not wait for yet is kept until it does.
      </p>
    </Dialog>
  )
}
