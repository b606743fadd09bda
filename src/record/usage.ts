import type { Usage } from './views'

/** Counts that are zero stay absent. */
export function addUsage(total: Usage, usage: Usage): void {
  for (const name of ['inputTokens', 'outputTokens', 'cachedInputTokens', 'reasoningTokens'] as const) {
    if (usage[name]) total[name] = (total[name] ?? 0) + usage[name]
  }
}

export const noUsage = (): Usage => ({ inputTokens: 0, outputTokens: 0 })
