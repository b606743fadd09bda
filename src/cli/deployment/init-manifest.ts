import { basename, dirname, join, relative, resolve, sep } from 'node:path'
import { packageFile } from '../project/package-files'
import { readJsonObject } from './json-object'

type Entries = Record<string, string>
type Manifest = {
  name?: string
  private?: boolean
  scripts?: Entries
  dependencies?: Entries
  devDependencies?: Entries
}

const manifestOf = (folder: string): Promise<Manifest | undefined> => readJsonObject(join(folder, 'package.json'))

export const asArgument = (path: string): string => (/^[\w./-]+$/.test(path) ? path : `"${path}"`)

/** The project's package.json with whatever it lacks added. Nothing that is already there changes. */
export async function projectManifest(
  project: string,
  name: string,
  agent: string,
  hasTest: boolean,
): Promise<{ text: string; warnings: string[]; runsTests: boolean }> {
  const existing: Manifest = (await manifestOf(project)) ?? { name, private: true }
  const own = await manifestOf(packageFile())
  const versions: Entries = { ...own?.devDependencies, ...own?.dependencies, turnkeep: await turnkeepSource(project) }
  const installed = { ...existing.devDependencies, ...existing.dependencies }
  const lacking = (...names: string[]) =>
    Object.fromEntries(names.filter((other) => !installed[other]).map((other) => [other, versions[other]]))

  const module = asArgument(agent)
  const scripts = {
    start: `turnkeep dev ${module}`,
    build: `turnkeep build ${module}`,
    'check-settings': `turnkeep check-settings ${module}`,
    'teams-app': 'turnkeep teams-app',
  }
  // `npm init` leaves a test script that only fails. Any other belongs to a runner that would not take our test.
  const ownTest = existing.scripts?.test?.includes('no test specified') ? undefined : existing.scripts?.test
  const test = ownTest ?? (hasTest ? 'turnkeep test' : existing.scripts?.test)
  const manifest = {
    ...existing,
    scripts: { ...scripts, ...existing.scripts, test },
    dependencies: { ...existing.dependencies, ...lacking('turnkeep', 'zod') },
    devDependencies: { ...existing.devDependencies, ...lacking('@types/node', 'azurite', 'esbuild', 'typescript') },
  }
  const warnings = Object.entries(scripts)
    .filter(([script, command]) => existing.scripts?.[script]?.includes(command) === false)
    .map(([script, command]) => `Your "${script}" script was kept. Make it run: ${command}`)
  return { text: `${JSON.stringify(manifest, null, 2)}\n`, warnings, runsTests: test === 'turnkeep test' }
}

/** Turnkeep is in no registry, and a version range would fetch whoever takes the name. So name where this copy is from. */
async function turnkeepSource(project: string): Promise<string> {
  const packageRoot = packageFile()
  const byPath = (path: string) => `file:${relative(project, path).replaceAll(sep, '/')}`
  const installer = dirname(dirname(packageRoot))
  const installed = basename(dirname(packageRoot)) === 'node_modules' ? await manifestOf(installer) : undefined
  const source = installed?.dependencies?.turnkeep ?? installed?.devDependencies?.turnkeep
  if (!source) return byPath(packageRoot)
  return source.startsWith('file:') ? byPath(resolve(installer, source.slice('file:'.length))) : source
}
