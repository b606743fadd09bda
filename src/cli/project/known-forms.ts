// Finds the forms in a project's source whose schemas can be made without running a workflow. A schema is cut out of
// its file with the declarations that it uses, and only that slice is run.
import { readFileSync } from 'node:fs'
import { extname, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { BabelFile, NodePath, types } from '@babel/core'
import type { FlexibleSchema } from 'ai'
import type { Jiti } from 'jiti'
import { compiler } from './agent-module'
import { packageFile } from './package-files'

interface KnownForm {
  name: string
  file: string
  line: number
  schema: FlexibleSchema
}

/** The statement that gives a name its one value. A parameter, or a variable that changes, has none. */
function declarationOf(use: NodePath, name: string): NodePath | undefined {
  const { path, constant } = use.scope.getBinding(name) ?? {}
  if (path?.parentPath?.isImportDeclaration()) return path.parentPath
  const hasValue = path?.isVariableDeclarator() ? path.node.init : path?.isDeclaration()
  return constant && hasValue ? path : undefined
}

/** The declarations that an expression needs, in the order of the file. Nothing if it needs a value of the task's. */
function needsOf(expression: NodePath): NodePath[] | undefined {
  const parts = new Set([expression])
  for (const part of parts) {
    const uses: NodePath[] = [part]
    part.traverse({ Identifier: (use) => void uses.push(use) })
    for (const use of uses) {
      if (!use.isReferencedIdentifier() || use.findParent((parent) => parent.isTSType())) continue
      const { name } = use.node
      const bound = use.scope.getBinding(name)?.path
      if (!bound || bound === part || bound.isDescendant(part)) continue
      const declaration = declarationOf(use, name)
      if (!declaration) return undefined
      parts.add(declaration)
    }
  }
  return [...parts].slice(1).sort((a, b) => Number(a.node.start) - Number(b.node.start))
}

/** The schema in `ask(name, { of, schema })`, whose options may also be a constant. */
function schemaIn(call: NodePath<types.CallExpression>): NodePath | undefined {
  const callee = call.get('callee')
  if (!(callee.isMemberExpression() ? callee.get('property') : callee).isIdentifier({ name: 'ask' })) return undefined
  const given = call.get('arguments')[1]
  const declared = given?.isIdentifier() ? declarationOf(given, given.node.name) : undefined
  const options = declared?.isVariableDeclarator() ? declared.get('init') : given
  const properties = options?.isObjectExpression() ? options.get('properties') : []
  const named = (name: string): NodePath<types.ObjectProperty> | undefined =>
    properties.filter((one) => one.isObjectProperty()).find((one) => one.get('key').isIdentifier({ name }))
  return named('of') || properties.some((one) => one.isSpreadElement()) ? named('schema')?.get('value') : undefined
}

function run(jiti: Jiti, slice: string, file: string): FlexibleSchema | undefined {
  const filename = `${file}.form${/tsx?$/.test(file) ? '.ts' : '.js'}`
  try {
    return (jiti.evalModule(slice, { filename, forceTranspile: true }) as { default: FlexibleSchema }).default
  } catch {
    // It awaits something, or needs a setting that only a deployment has.
    return undefined
  } finally {
    delete require.cache[filename]
  }
}

/** Gives the file's forms, and what it imports. */
function read(jiti: Jiti, file: string): { forms: KnownForm[]; imports: string[] } {
  const source = readFileSync(file, 'utf8')
  const textOf = (path: NodePath): string =>
    (path.isVariableDeclarator() ? 'const ' : '') + source.slice(Number(path.node.start), Number(path.node.end))
  const slices: (Omit<KnownForm, 'schema'> & { slice: string })[] = []
  const imports: string[] = []
  const pre = ({ path }: BabelFile): void =>
    path.traverse({
      StringLiteral({ node, key, parentPath: parent }) {
        const callee = parent.isCallExpression() ? textOf(parent.get('callee')) : ''
        if (key === 'source' || ['require', 'import'].includes(callee)) imports.push(node.value)
      },
      CallExpression(call) {
        const schema = schemaIn(call)
        const needs = schema && needsOf(schema)
        if (!schema || !needs) return
        const slice = [...needs.map(textOf), `export default (${textOf(schema)})`].join(';\n')
        const name = textOf(call.get('arguments.0') as NodePath).replace(/^['"`]|['"`]$/g, '')
        slices.push({ name, file, line: call.node.loc?.start.line ?? 1, slice })
      },
    })
  jiti.transform({ source, filename: file, ts: /tsx?$/.test(file), async: true, babel: { plugins: [{ pre }] } })
  const forms = slices.flatMap(({ slice, ...form }) => {
    const schema = run(jiti, slice, file)
    return schema ? { ...form, schema } : []
  })
  return { forms, imports }
}

const isOwnSource = (file: string): boolean =>
  /^\.[cm]?[jt]s$/.test(extname(file)) &&
  !file.includes(`${sep}node_modules${sep}`) &&
  !file.startsWith(packageFile('dist') + sep)

/** In the agent's module, and in the project's own modules that it leads to. */
export async function knownForms(agentModule: string): Promise<KnownForm[]> {
  const files = new Set([agentModule])
  const found: KnownForm[] = []
  for (const file of files) {
    // A cached result would skip the look at the file.
    const jiti = await compiler(file, { fsCache: false })
    const { forms, imports } = read(jiti, file)
    found.push(...forms)
    for (const name of imports) {
      const url = jiti.esmResolve(name, { try: true })
      if (url?.startsWith('file:') && isOwnSource(fileURLToPath(url))) files.add(fileURLToPath(url))
    }
  }
  return found
}
