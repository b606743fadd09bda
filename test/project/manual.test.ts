import { spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'

const root = resolve(__dirname, '../..')
const pages = ['README.md', 'CHANGELOG.md', ...readdirSync(join(root, 'docs')).map((name) => join('docs', name))]
  .map((name) => join(root, name))
  .filter((path) => path.endsWith('.md'))
  .map((path) => ({ path, text: readFileSync(path, 'utf8') }))

// A program that follows a release's manual keeps working. One compiler run checks all of them, since each takes seconds.
test("the samples of today's manual and of each release's, and the examples, compile", () => {
  mkdirSync(join(root, '.cache'), { recursive: true })
  const folder = mkdtempSync(join(root, '.cache/samples-'))
  try {
    // The tutorial's files import each other. The test that follows it compiles them in their own project.
    for (const { path, text } of pages.filter(({ path }) => basename(path) !== 'tutorial.md')) {
      for (const [index, [, code]] of [...text.matchAll(/^```ts\n(.*?)^```/gms)].entries()) {
        writeFileSync(join(folder, `${basename(path)}-${index}.ts`), `${code}\nexport {}\n`)
      }
    }
    expect(readdirSync(folder).length).toBeGreaterThan(10)
    const compilerOptions = { noEmit: true, declaration: false, rootDir: root, jsx: 'react-jsx' }
    const include = ['*.ts', '../../examples/**/*.ts', '../../examples/**/*.tsx', '../../test/releases/*/samples/*.ts']
    writeFileSync(
      join(folder, 'tsconfig.json'),
      JSON.stringify({ extends: '../../tsconfig.json', compilerOptions, include }),
    )
    const { stdout, status } = spawnSync(process.execPath, [require.resolve('typescript/bin/tsc'), '-p', folder])
    expect({ status, errors: String(stdout) }).toEqual({ status: 0, errors: '' })
  } finally {
    rmSync(folder, { recursive: true })
  }
}, 300_000)

test('every link in the manual leads to a file and a heading that exist', () => {
  const anchorsIn = (path) =>
    [...readFileSync(path, 'utf8').matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? resolve(dirname(path), file) : path
      return existsSync(target) && (!anchor || anchorsIn(target).includes(anchor)) ? [] : `${basename(path)}: ${link}`
    }),
  )
  expect(broken).toEqual([])
})
