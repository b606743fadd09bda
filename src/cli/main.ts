#!/usr/bin/env node
interface Command {
  usage: string
  summary: string
  load(): Promise<{ run(args: string[]): Promise<number | void> }>
}

// prettier-ignore
const commands: Record<string, Command> = {
  dev: { usage: '[agent-module]', summary: 'Start the emulators that the settings call for, and the local host.', load: () => import('./develop/dev') },
  host: { usage: '[agent-module]', summary: 'Start the local host alone, on storage that already runs.', load: () => import('./develop/host') },
  chat: { usage: '[--url URL] [--conversation ID] [--user NAME]', summary: 'Talk to the local host from the terminal.', load: () => import('./develop/chat') },
  test: { usage: '[files or folders]', summary: "Run the project's node:test files, in TypeScript or JavaScript.", load: () => import('./develop/test') },
  init: { usage: '[folder | agent-module]', summary: 'Write a deployable project around an agent.', load: () => import('./deployment/init') },
  build: { usage: '[agent-module] [--out FOLDER]', summary: 'Bundle an agent into a folder that Azure Functions can run.', load: () => import('./deployment/build') },
  'check-settings': { usage: '[agent-module] [--environment NAME] [--provisioned]', summary: 'Before a deployment, check that its environment has the settings that the agent requires.', load: () => import('./deployment/check-settings') },
  'teams-app': { usage: '[agent-module] [--copilot [--starter TEXT]...]', summary: 'After a deployment, write the Teams app package and print the addresses.', load: () => import('./deployment/teams-app') },
  entra: { usage: '--url APP_URL [--name NAME]', summary: 'Create the Entra registration and roles for signing in.', load: () => import('./deployment/entra') },
  doctor: { usage: '[agent-module] [--settings FILE] | --url URL [--key KEY] [--wait SECONDS]', summary: 'Try the settings, storage, queue and model, or a deployed app, and say what to fix.', load: () => import('./operate/doctor') },
  check: { usage: '[agent-module] [--settings FILE]', summary: 'Find stored threads that the agent could not restore.', load: () => import('./operate/check') },
  replay: { usage: '[agent-module] [FILE...] [--rated-down] [options]', summary: 'Show what this agent would have done in recorded conversations.', load: () => import('./replay/replay') },
  cleanup: { usage: '[agent-module] [--dry-run] [--settings FILE]', summary: 'Remove what is past its retention.', load: () => import('./operate/cleanup') },
  import: { usage: '[options]', summary: "Copy an existing bot's stored state.", load: () => import('./operate/import') },
}

const overview = [
  'Usage: turnkeep <command> [arguments]',
  '',
  ...Object.entries(commands).map(([name, { summary }]) => `  ${name.padEnd(16)}${summary}`),
  '',
  'Settings come from the environment and local.settings.json. "turnkeep <command> --help" shows the arguments.',
].join('\n')

async function main([name = 'help', ...args]: string[]): Promise<number | void> {
  if (['help', '--help', '-h'].includes(name)) return console.log(overview)
  if (['--version', '-v'].includes(name))
    return console.log((await import('./project/package-files')).packageJson().version)

  const command = Object.hasOwn(commands, name) ? commands[name] : undefined
  if (!command) {
    console.error(`turnkeep: there is no command "${name}".\n\n${overview}`)
    return 2
  }
  const usage = `Usage: turnkeep ${name} ${command.usage}`
  const module: Awaited<ReturnType<Command['load']>> & { help?: string } = await command.load()
  if (args.includes('--help') || args.includes('-h'))
    return console.log(module.help ?? `${usage}\n\n${command.summary}`)
  try {
    return await module.run(args)
  } catch (error) {
    const { code, message, stack } = error as NodeJS.ErrnoException
    const misused = String(code).startsWith('ERR_PARSE_ARGS')
    // An error with a code explains itself. Any other is a bug, and its stack is the best help.
    if (misused) console.error(`turnkeep: ${message.split('. To specify')[0]}\n${usage}`)
    else console.error(`turnkeep: ${code ? message : (stack ?? String(error))}`)
    return misused ? 2 : 1
  }
}

// A reader that leaves early, such as `head`, is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error
})

// Agents and SDKs keep sockets and timers open, so the process is ended once its output is written.
void main(process.argv.slice(2)).then((code) =>
  process.stderr.write('', () => process.stdout.write('', () => process.exit(code ?? process.exitCode))),
)
