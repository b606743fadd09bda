import { execFile } from 'node:child_process'
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'

export const repository = join(__dirname, '../..')

const folders = []
afterAll(() => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })))

/** A folder outside the repository that holds these files, and is removed after the test file. */
export function projectFolder(files: Record<string, string> = {}) {
  const path = realpathSync(mkdtempSync(join(tmpdir(), 'turnkeep-')))
  folders.push(path)
  const write = (file, text) => {
    mkdirSync(dirname(join(path, file)), { recursive: true })
    writeFileSync(join(path, file), text)
  }
  for (const [file, text] of Object.entries(files)) write(file, text)

  const run = (program, args, env) =>
    new Promise<{ status: unknown; stdout: string; stderr: string }>((resolve) =>
      execFile(program, args, { cwd: path, env }, (error, stdout, stderr) =>
        resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
      ),
    )
  return {
    path,
    write,
    run,
    read: (file) => readFileSync(join(path, file), 'utf8'),
    /** The command gets these settings and no others. */
    turnkeep: (args, env = {}) => run(process.execPath, [join(repository, 'dist/cli/main.js'), ...args], env),
  }
}
