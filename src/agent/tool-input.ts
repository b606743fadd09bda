import { messageOf } from '../errors'
import type { Tool } from './agent'

/** What the tool's schema makes of the arguments, or why it refuses them. */
export async function parseInput(
  { inputSchema }: Tool,
  input: unknown,
): Promise<{ value: unknown } | { error: string }> {
  // An import of all of 'ai' would keep a bundler from dropping the rest of it.
  const { asSchema } = await import('./model/ai-sdk-model')
  const checked = (await asSchema(inputSchema).validate?.(input)) ?? { success: true, value: input }
  return checked.success ? { value: checked.value } : { error: messageOf(checked.error) }
}
