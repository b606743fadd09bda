// Follows docs/tutorial.md as its reader would, by the page's own blocks.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { repository } from '../../support/project-folder'
import { waitFor } from '../../support/wait-for'

const page = readFileSync(join(repository, 'docs/tutorial.md'), 'utf8')
const blocks = [...page.matchAll(/^```(\w*)\n(.*?)^```/gms)].map(([, kind, text]) => ({ kind, text }))

/** On the page, `…` stands for any text. */
const patternOf = (shown) =>
  new RegExp(
    shown
      .trim()
      .split(/\s*…\s*/)
      .map((part) => part.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&'))
      .join('.*?'),
    's',
  )

function terminal(command, cwd, env) {
  const child = spawn('bash', ['-e', '-o', 'pipefail', '-c', command], { cwd, env, detached: true })
  const closed = once(child, 'close')
  let unread = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (unread += chunk))
  return {
    type: (line) => child.stdin.write(`${line}\n`),
    /** Waits for the pattern, and passes over the output up to its end. */
    async read(pattern) {
      await waitFor(() => pattern.test(unread) || child.exitCode !== null, String(pattern), 120_000).catch(() => {})
      const match = pattern.exec(unread)
      if (!match) throw new Error(`"${command}" did not print ${pattern}, but:\n${unread}`)
      unread = unread.slice(match.index + match[0].length)
      return match
    },
    async finish() {
      const [status] = await closed
      if (status !== 0) throw new Error(`This failed:\n${command}\n${unread}`)
      return unread
    },
    /** As Ctrl-C does, to the whole group. */
    async interrupt() {
      if (child.exitCode === null) process.kill(-child.pid, 'SIGINT')
      await closed
    },
  }
}

/**
 * Runs each `sh` block, saves each `ts` block under the name in its first line, and holds the chat of each `text` block.
 * It changes only the tarball's path and the port. Gives the project's folder, and what the last commands printed.
 */
export async function followTutorial(emptyFolder, tarball, env) {
  let folder = emptyFolder
  let host, chat, address, printed
  try {
    for (const { kind, text } of blocks) {
      if (text === 'npm start\n') {
        host = terminal(text, folder, { ...env, PORT: '0' })
        address = (await host.read(/^Bot +http:\/\/([\d.:]+)\//m))[1]
      } else if (text === 'npx turnkeep chat\n') {
        chat = terminal(text, folder, env)
      } else if (kind === 'sh') {
        // A reader takes longer to reach another terminal than the chat's task takes to be listed.
        if (text.includes('/tasks'))
          await waitFor(async () => (await (await fetch(`http://${address}/api/tasks`)).text()).includes('"id"'))
        const commands = text.replace(/\/PATH\/TO\/\S+/, tarball).replace('127.0.0.1:7071', address)
        printed = await terminal(commands, folder, env).finish()
        folder = join(folder, /\bcd (\S+)/.exec(text)?.[1] ?? '.')
      } else if (kind === 'ts') {
        const [, file] = /^\/\/ (\S+)\n/.exec(text)
        writeFileSync(join(folder, file), text)
        if (file === 'src/agent.ts') await host.read(/Reloaded/)
      } else {
        for (const exchange of text.split(/^(?=you> )/m)) {
          const [, typed] = /^you> (.*)/.exec(exchange) ?? []
          if (typed) chat.type(typed)
          await chat.read(patternOf(exchange))
        }
      }
    }
    return { folder, printed }
  } finally {
    await Promise.all([chat?.interrupt(), host?.interrupt()])
  }
}
