// The API Extractor reports in api/ are release 1's declarations. Today's may add to them, and nothing else.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import ts from 'typescript'
import manifest from '../../package.json'
import values from './api/values.json'
import { reportName, valuesOf } from './surface'
import { typeBreaks } from './type-breaks'

const root = join(__dirname, '..', '..')
const entries = Object.keys(values)

const declarationsOf = (entry: string) =>
  /```ts\n(.*)```/s.exec(readFileSync(join(__dirname, 'api', `${reportName(entry)}.api.md`), 'utf8'))[1]
const sourceOf = (entry: string) =>
  join(root, manifest.exports[entry].types.replace('dist', 'src').replace('.d.ts', '.ts'))

const breaking = [
  ['a removed function', 'export function createStores', 'function createStores', 'createStores is gone'],
  ['a removed type', 'export interface Stores', 'interface Stores', 'Stores is gone'],
  ['a removed option', 'welcome?: string;', '', 'Agent.welcome is gone'],
  ['a removed method', 'count(threadId: string): Promise<number>;', '', 'messages.count is gone'],
  ['a removed literal', " | 'health'", '', 'RouteName was "health"'],
  ['a removed event', "type: 'compaction'", "type: 'other'", 'ThreadEvent'],
  ['a narrowed option', 'omit?: readonly RouteName[]', "omit?: readonly 'health'[]", '.omit'],
  ['a narrowed method', 'messages: Message | readonly Message[]', 'messages: Message', 'append(messages)'],
  ['a narrowed callback', 'reply(reply: string | object)', 'reply(reply: string)', 'reply(reply)'],
  ['an option made required', 'maxSteps?: number', 'maxSteps: number', 'maxSteps is now required'],
  ['a parameter made required', 'input?: StoreOptions', 'input: StoreOptions', 'createStores(input)'],
  ['a new required parameter', 'count(threadId: string', 'count(threadId: string, n: 1', '(n) is now required'],
  ['a new method of providers', 'interface StorageV2 {', 'interface StorageV2 { a(): void;', '.a is now required'],
  ['a result that may be missing', 'Promise<number>', 'Promise<number | undefined>', 'may now be undefined'],
]
const adding = [
  ['an export', 'export function createStores', 'export const more: 1; export function createStores'],
  ['an option', 'welcome?: string;', 'welcome?: string | (() => string); more?: number;'],
  ['an optional parameter', 'count(threadId: string', 'count(threadId: string, more?: number'],
  ['a member of a context', 'operationId: string;\n    schedule', 'more(): void; operationId: string;\n    schedule'],
  ['a kind of event', 'export type ThreadEvent = ', "export type ThreadEvent = { type: 'more' } | "],
  ['a route name', " | 'health'", " | 'health' | 'more'"],
]

const fileOf = (name: string) => join(__dirname, 'api', `${name.replace(/\W/g, '-')}.d.ts`)
const files = new Map([
  ...entries.map((entry) => [fileOf(entry), declarationsOf(entry)] as const),
  ...[...breaking, ...adding].map(([name, from, to]) => [fileOf(name), declarationsOf('.').replace(from, to)] as const),
])

let program: ts.Program
beforeAll(() => {
  const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile)
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, root, undefined, join(root, 'tsconfig.json'))
  const host = ts.createCompilerHost(options)
  host.readFile = (path) => (files.has(path) ? `${files.get(path)}\nexport {}` : ts.sys.readFile(path))
  program = ts.createProgram([...files.keys(), ...entries.map(sourceOf)], options, host)
})

test.each(entries)('the entry %s has lost and narrowed no type', (entry) => {
  expect(typeBreaks(program, fileOf(entry), sourceOf(entry), values[entry])).toEqual([])
})

test.each(entries)('the compiled entry %s has every value', (entry) => {
  expect(valuesOf(root, entry)).toEqual(expect.arrayContaining(values[entry]))
})

test.each(breaking)('the check catches %s', (name, _from, _to, found) => {
  expect(typeBreaks(program, fileOf('.'), fileOf(name), values['.']).join('\n')).toContain(found)
})

test.each(adding)('the check allows adding %s', (name) => {
  expect(files.get(fileOf(name))).not.toBe(files.get(fileOf('.')))
  expect(typeBreaks(program, fileOf('.'), fileOf(name), values['.'])).toEqual([])
})
