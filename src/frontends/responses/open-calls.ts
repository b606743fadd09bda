// A client that keeps the conversation itself begins a new thread with each request. That thread knows of the earlier
// calls only what the client sends back.
import { UNKNOWN_OUTCOME } from '../../words/for-people'
import './output'
import type { InputItem } from './request'

type CallItem = Extract<InputItem, { type: 'mcp_call' }>

/** Clients keep different fields of an item, so each sign counts by itself. */
function isOpen({ status, output, error }: CallItem): boolean {
  if (JSON.stringify(error ?? '').includes(UNKNOWN_OUTCOME)) return true
  return status ? status !== 'completed' && status !== 'failed' : (output ?? error ?? undefined) === undefined
}

/** The tools whose calls the history leaves unknown, in progress or awaiting approval. A call's last item counts. */
export function openToolsIn(items: InputItem[]): string[] {
  const open = new Map<unknown, string>()
  for (const item of items) {
    if (item.type === 'mcp_approval_request' && item.name) open.set(item.id, item.name)
    if (item.type !== 'mcp_call') continue
    if (isOpen(item)) open.set(item.id, item.name)
    else open.delete(item.id)
  }
  return [...new Set(open.values())]
}
