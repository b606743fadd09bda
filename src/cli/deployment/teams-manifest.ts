// Brings a Teams manifest's bot into line with the agent: its commands, and whether it takes files.
import type { Agent } from '../../agent/agent'

interface Command {
  title: string
  description: string
}

export interface ManifestBot {
  scopes?: string[]
  supportsFiles?: boolean
  commandLists?: { scopes?: string[]; commands?: Command[] }[]
}

const MAX_COMMANDS = 10
const MAX_TITLE = 32

/** The manifest's own entries come first and keep their words. One for a `/command` that the agent lacks is dropped. */
function commandsFor(written: Command[], names: string[]): Command[] {
  const wordOf = (title: string): string => String(title).trim().split(/\s/)[0]?.toLowerCase() ?? ''
  const kept = written.filter(
    ({ title }) => !wordOf(title).startsWith('/') || names.map(wordOf).includes(wordOf(title)),
  )
  const unlisted = names.filter(
    (name) => name.length <= MAX_TITLE && !kept.some(({ title }) => wordOf(title) === wordOf(name)),
  )
  return [...kept, ...unlisted.map((title) => ({ title, description: `Run ${title}` }))].slice(0, MAX_COMMANDS)
}

export function botFor(bot: ManifestBot, { commands = {}, attachments }: Agent): ManifestBot {
  const lists = bot.commandLists?.length ? bot.commandLists : [{ scopes: bot.scopes }]
  const commandLists = lists
    .map((list) => ({ ...list, commands: commandsFor(list.commands ?? [], Object.keys(commands)) }))
    .filter((list) => list.commands.length > 0)
  return { ...bot, ...(attachments && { supportsFiles: true }), commandLists }
}
