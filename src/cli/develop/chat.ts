import { randomUUID } from 'node:crypto'
import { clearLine, createInterface, cursorTo } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { TurnkeepError } from '../../errors'
import { readPort } from '../../functions/settings'
import { findDevSession, isSet } from '../project/dev-session'
import { loadLocalSettings } from '../project/local-settings'
import { loopback } from '../project/ports'
import { OpenCards } from './chat-cards'
import { startChatConnector } from './chat-connector'
import { printable, render, type Reply } from './chat-render'

export const help = `Usage: turnkeep chat [--url URL] [--conversation ID] [--user NAME]

Talk to the local host from the terminal. Type the name of a card's button, such as "approve", to press it.
Values can follow, as in "approve cents=900". On a form, "submit" alone asks for each field.

  --url           The host's address. By default, the "turnkeep dev" of this folder.
  --conversation  The conversation to continue. By default, "terminal".
  --user          Who is speaking. By default, "you".`

// A script's next line waits for the answer to this one, but not for ever: an agent may say nothing.
const scriptPatienceMs = 60_000

export async function run(args: string[]): Promise<number> {
  const text = { type: 'string' } as const
  const { values } = parseArgs({ args, options: { url: text, conversation: text, user: text } })
  const host = await hostAddress(values.url)
  await call(new URL('/api/health', host))

  const interactive = Boolean(process.stdin.isTTY)
  const cards = new OpenCards()
  let onAnswer = (): void => {}
  const serviceUrl = await startChatConnector(show)
  const terminal = createInterface({
    input: process.stdin,
    output: interactive ? process.stdout : undefined,
    prompt: 'you> ',
  })
  let open = true
  terminal.once('close', () => (open = false))

  function print(speaker: string, lines: string[]): void {
    if (interactive) {
      clearLine(process.stdout, 0)
      cursorTo(process.stdout, 0)
    }
    console.log(`${speaker}> ${printable(lines.join('\n')).replaceAll('\n', '\n     ')}`)
    if (interactive && open) terminal.prompt(true)
  }

  function show(reply: Reply): void {
    if (reply.type !== 'message') return
    const { lines, ...card } = render(reply)
    if (card.actions.length > 0) lines.push(`| ${cards.add(card)}`)
    print('bot', lines)
    onAnswer()
  }

  const user = values.user?.trim() || 'you'
  const envelope = {
    channelId: 'terminal',
    serviceUrl,
    from: { id: user, name: user, role: 'user' },
    recipient: { id: 'turnkeep', name: 'Turnkeep', role: 'bot' },
    conversation: { id: values.conversation?.trim() || 'terminal' },
  }
  async function say(line: string): Promise<void> {
    const taken = cards.take(line)
    if ('question' in taken) return print('bot', [taken.question])
    const answered = new Promise<void>((resolve) => (onAnswer = resolve))
    const activity = { ...envelope, id: randomUUID(), timestamp: new Date().toISOString(), ...taken.activity }
    const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(activity) }
    const { value } = await call(new URL('/api/messages', host), request)
    if (typeof value === 'string') print('bot', [value])
    if (!interactive) await Promise.race([answered, sleep(scriptPatienceMs)])
  }

  let failed = false
  if (interactive) {
    console.log(`Talking to ${host.origin} in conversation "${envelope.conversation.id}". Ctrl-C leaves.`)
    terminal.on('SIGINT', () => process.stdout.write('\n', () => process.exit(0))).prompt()
  }
  for await (const typed of terminal) {
    const line = typed.trim()
    if (line && !interactive) print('you', [line])
    try {
      if (line || cards.isFillingIn) await say(line)
    } catch (error) {
      print('err', [(error as Error).message])
      failed = true
    }
    if (interactive && open) terminal.prompt(true)
  }
  return failed && !interactive ? 1 : 0
}

async function hostAddress(given?: string): Promise<URL> {
  if (given !== undefined) {
    const url = URL.parse(given.includes('://') ? given : `http://${given.trim()}`)
    if (!url) throw new TurnkeepError('invalid_arguments', '--url must be an address such as http://127.0.0.1:7071.')
    return url
  }
  const session = isSet('PORT') ? undefined : await findDevSession()
  await loadLocalSettings()
  const port = session?.port ?? readPort()
  return new URL(`http://${loopback}:${port}`)
}

async function call(url: URL, request?: RequestInit): Promise<{ value?: unknown; detail?: string }> {
  const response = await fetch(url, request).catch(() => {
    throw new TurnkeepError(
      'host_unreachable',
      `Nothing answers at ${url.origin}. Start it with "turnkeep dev", or give --url.`,
    )
  })
  const body = ((await response.json().catch(() => null)) ?? {}) as { value?: unknown; detail?: string }
  if (response.ok) return body
  throw new TurnkeepError('host_refused', `${url.href} answered ${response.status}. ${body.detail ?? ''}`.trim())
}
