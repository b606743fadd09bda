import { join, relative } from 'node:path'
import ts from 'typescript'
import manifest from '../../package.json'

const root = join(__dirname, '..', '..')
const sample = join(root, 'test/agent/fixtures/typed-tools.ts')
const entries = Object.values(manifest.exports).flatMap(({ types }) =>
  types ? join(root, types.replace('dist', 'src').replace('.d.ts', '.ts')) : [],
)

let program, checker
beforeAll(() => {
  const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile)
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, root, undefined, join(root, 'tsconfig.json'))
  program = ts.createProgram([...entries, sample], options)
  checker = program.getTypeChecker()
})

const resolved = (symbol) => (symbol?.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol)

const isHidden = (node) =>
  ts.isBlock(node) ||
  node.parent.initializer === node ||
  (node.name && ts.isPrivateIdentifier(node.name)) ||
  node.modifiers?.some(({ kind }) => kind === ts.SyntaxKind.PrivateKeyword) ||
  ts.getJSDocTags(node).some(({ tagName }) => tagName.text === 'internal')

/** The types of our own that a declaration shows to its users. */
function typesNamedIn(node, found = []) {
  if (isHidden(node)) return found
  const name = ts.isTypeReferenceNode(node) ? node.typeName : ts.isExpressionWithTypeArguments(node) && node.expression
  const symbol = name && resolved(checker.getSymbolAtLocation(name))
  const file = symbol?.declarations?.[0].getSourceFile().fileName
  if (file?.startsWith(join(root, 'src')) && !(symbol.flags & ts.SymbolFlags.TypeParameter)) found.push(symbol)
  ts.forEachChild(node, (child) => void typesNamedIn(child, found))
  return found
}

test('every type that a public signature names is exported', () => {
  const modules = entries.map((entry) => checker.getSymbolAtLocation(program.getSourceFile(entry)))
  const exported = new Set(modules.flatMap((module) => checker.getExportsOfModule(module)).map(resolved))
  const named = new Set(exported)
  for (const symbol of named) for (const type of symbol.declarations.flatMap((d) => typesNamedIn(d))) named.add(type)
  const missing = [...named].filter((symbol) => !exported.has(symbol))
  const placeOf = ({ declarations }) => relative(root, declarations[0].getSourceFile().fileName)
  expect(missing.map((symbol) => `${symbol.name} in ${placeOf(symbol)}`)).toEqual([])
})

test("the AI SDK's tools type-check with Turnkeep's options, and a misspelt option does not", () => {
  const errors = program.getSemanticDiagnostics(program.getSourceFile(sample))
  expect(errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))).toEqual([])
})
