// Breaks the product's rules as its compiled files load. A rule is found by its name, in whichever file it stands:
// a function or a constant at the top level, exported or not, or a method, as in `Worker.wake` and `Worker.#start`.
// Where several files use a name, the file's own name goes first, as in `refusals:MAX_ATTEMPTS`.
const { readdirSync, readFileSync } = require('node:fs')
const { basename, join, relative } = require('node:path')
const { addHook } = require('pirates')

const DIST = join(__dirname, '..', '..', 'dist')
/** Copies of libraries, and the browser's bundle. */
const NO_RULES = /^(commonjs|console)\b/

let sources
let breaks = {}
const replacements = new Map()

function readSources() {
  const files = readdirSync(DIST, { recursive: true }).filter((file) => file.endsWith('.js') && !NO_RULES.test(file))
  return files.map((file) => ({ path: join(DIST, file), code: readFileSync(join(DIST, file), 'utf8') }))
}

/** The code with that rule passed through `replacementOf`. It is unchanged if it does not declare the rule. */
function rewrite(code, rule) {
  const [name, method] = rule.split(':').at(-1).split('.')
  const broken = (real) => `require(${JSON.stringify(__filename)}).replacementOf(${JSON.stringify(rule)}, ${real})`
  if (method) {
    const declaration = new RegExp(`^(class ${name} .*\\n(?: .*\\n)*?  )((?:async )?\\*?)${method}\\(`, 'm')
    const inItsPlace = `${method}(...args) { return ${broken(`this.${method}Intact`)}.apply(this, args) }`
    return code.replace(declaration, (_all, before, kind) => `${before}${inItsPlace} ${kind}${method}Intact(`)
  }
  const declaration = new RegExp(`^(?:(?:async )?function\\*? ${name}\\(|const ${name} =)`, 'm')
  if (!declaration.test(code)) return code
  return `${code.replace(declaration, (text) => text.replace(/^const/, 'let'))}\n${name} = ${broken(name)};`
}

/** The one compiled file that declares the rule. */
function fileOf(rule) {
  const fileName = /^(.*):/.exec(rule)?.[1]
  const paths = (sources ??= readSources())
    .filter(({ path, code }) => (!fileName || basename(path, '.js') === fileName) && rewrite(code, rule) !== code)
    .map(({ path }) => path)
  if (paths.length === 1) return paths[0]
  throw new Error(
    paths.length === 0
      ? `No rule is named ${rule}. If it has been renamed, give its new name in test/simulation/mutations.js.`
      : `${rule} is declared in ${paths.map((path) => relative(DIST, path)).join(' and ')}. ` +
          `Name the file too, as in "${basename(paths[0], '.js')}:${rule}".`,
  )
}

/** Takes `{ [rule]: (real) => replacement }`. It must be called before the product is loaded. */
function breakRules(wanted) {
  breaks = wanted
  for (const rule of Object.keys(breaks)) {
    const file = fileOf(rule)
    if (require.cache[file]) throw new Error(`${rule} cannot be broken, because its file has been loaded already.`)
    addHook((code) => rewrite(code, rule), { matcher: (path) => path === file, ignoreNodeModules: false })
  }
}

function replacementOf(rule, real) {
  if (!replacements.has(rule)) replacements.set(rule, breaks[rule](real))
  return replacements.get(rule)
}

module.exports = { breakRules, fileOf, replacementOf }
