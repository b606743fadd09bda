// Brings a Teams manifest's bot into line with the agent, and lists it in Microsoft 365 Copilot.
import type { Agent } from '../../agent/agent'
import { TurnkeepError } from '../../errors'

interface Command {
  title: string
  description: string
}

interface CommandList {
  scopes?: string[]
  commands?: Command[]
}

interface ManifestBot {
  botId?: string
  scopes?: string[]
  supportsFiles?: boolean
  commandLists?: CommandList[]
}

export interface Manifest {
  $schema?: string
  manifestVersion?: string
  bots?: ManifestBot[]
  copilotAgents?: object
}

const MAX_COMMANDS = 10
const MAX_TITLE = 32
const MAX_LISTS = 3
const MAX_STARTER = 128
/** The first version of the manifest that has the scope `copilot`. */
const COPILOT_VERSION = '1.21'

const isForCopilot = ({ scopes }: CommandList): boolean => scopes?.includes('copilot') === true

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
  const lists = bot.commandLists?.length
    ? bot.commandLists
    : [{ scopes: bot.scopes?.filter((scope) => scope !== 'copilot') }]
  const commandLists = lists
    .map((list) =>
      isForCopilot(list) ? list : { ...list, commands: commandsFor(list.commands ?? [], Object.keys(commands)) },
    )
    .filter((list) => list.commands?.length)
  return { ...bot, ...(attachments && { supportsFiles: true }), commandLists }
}

/** Copilot shows a starter's title, and puts its description into the person's message. */
function listsWith(written: CommandList[], given: string[]): CommandList[] {
  if (given.length === 0 && written.some(isForCopilot)) return written
  const starters = given.length > 0 ? given.map((text) => text.trim()) : ['What can you help me with?']
  if (starters.length > MAX_COMMANDS || starters.some(({ length }) => length === 0 || length > MAX_STARTER)) {
    throw new TurnkeepError(
      'invalid_arguments',
      `Give up to ${MAX_COMMANDS} starters, of 1 to ${MAX_STARTER} characters each.`,
    )
  }
  const others = written
    .map((list) => ({ ...list, scopes: list.scopes?.filter((scope) => scope !== 'copilot') }))
    .filter(({ scopes }) => scopes?.length)
  if (others.length >= MAX_LISTS) {
    const remedy = 'Merge two of them, or add the scope "copilot" to one.'
    throw new TurnkeepError(
      'invalid_manifest',
      `The manifest's ${MAX_LISTS} "commandLists" leave no room for starters. ${remedy}`,
    )
  }
  return [...others, { scopes: ['copilot'], commands: starters.map((title) => ({ title, description: title })) }]
}

/** The manifest with its bot as a custom engine agent. Without `starters`, those that the manifest has are kept. */
export function listedInCopilot(manifest: Manifest, starters: string[]): Manifest {
  const [bot] = Array.isArray(manifest.bots) ? manifest.bots : []
  if (!bot) throw new TurnkeepError('invalid_manifest', 'The manifest has no "bots" to list in Copilot.')
  const scopes = [...new Set([...(bot.scopes ?? []), 'personal', 'copilot'])]
  const isOlder = String(manifest.manifestVersion ?? '').localeCompare(COPILOT_VERSION, 'en', { numeric: true }) < 0
  return {
    ...manifest,
    ...(isOlder && {
      $schema: `https://developer.microsoft.com/json-schemas/teams/v${COPILOT_VERSION}/MicrosoftTeams.schema.json`,
      manifestVersion: COPILOT_VERSION,
    }),
    bots: [{ ...bot, scopes, commandLists: listsWith(bot.commandLists ?? [], starters) }],
    copilotAgents: manifest.copilotAgents ?? { customEngineAgents: [{ id: bot.botId, type: 'bot' }] },
  }
}
