/** Evaluates one string of a compiled template, such as `[format('st{0}', variables('suffix'))]`. */
export function evaluateExpression(source: string, functions, locals = {}) {
  const tokens = source.slice(1, -1).match(/'(?:[^']|'')*'|-?\d+|\w+|\S/g)
  return evaluate(parse(tokens), functions, locals)
}

function parse(tokens: string[]) {
  const token = tokens.shift()
  if (token.startsWith("'")) return { literal: token.slice(1, -1).replaceAll("''", "'") }
  if (/^-?\d/.test(token)) return { literal: Number(token) }
  const args = []
  for (tokens.shift(); tokens[0] !== ')';) {
    args.push(parse(tokens))
    if (tokens[0] === ',') tokens.shift()
  }
  tokens.shift()
  let node: object = { name: token, args }
  while (tokens[0] === '.' || tokens[0] === '[') {
    const dotted = tokens.shift() === '.'
    node = { of: node, key: dotted ? { literal: tokens.shift() } : parse(tokens) }
    if (!dotted) tokens.shift()
  }
  return node
}

function evaluate(node, functions, locals) {
  const value = (child, scope = locals) => evaluate(child, functions, scope)
  if ('literal' in node) return node.literal
  if (node.of) {
    const [owner, key] = [value(node.of), value(node.key)]
    if (!(key in owner)) throw new Error(`No property ${key} in ${JSON.stringify(owner)}`)
    return owner[key]
  }
  const [first, second, third] = node.args
  if (node.name === 'if') return value(value(first) ? second : third)
  if (node.name === 'lambda') return (item) => value(second, { ...locals, [first.literal]: item })
  if (node.name === 'lambdaVariables') return locals[first.literal]
  const run = functions[node.name] ?? pure[node.name]
  if (!run) throw new Error(`The template function ${node.name} is not implemented here.`)
  return run(...node.args.map((child) => value(child)))
}

const pure = {
  null: () => null,
  true: () => true,
  false: () => false,
  json: JSON.parse,
  min: Math.min,
  max: Math.max,
  mul: (a, b) => a * b,
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  take: (text, count) => text.slice(0, count),
  toLower: (text) => text.toLowerCase(),
  tryGet: (object, key) => Object.entries(object).find(([name]) => name.toLowerCase() === key.toLowerCase())?.[1],
  coalesce: (...values) => values.find((value) => value != null),
  endsWith: (text, end) => text.endsWith(end),
  environment: () => ({ suffixes: { storage: 'core.windows.net' } }),
  not: (value) => !value,
  or: (...values) => values.some(Boolean),
  equals: (a, b) => a === b,
  greater: (a, b) => a > b,
  empty: (value) => Object.keys(value).length === 0,
  length: (value) => value.length,
  string: String,
  format: (text, ...values) => text.replace(/\{(\d+)\}/g, (_, index) => values[index]),
  replace: (text, old, fresh) => text.replaceAll(old, fresh),
  split: (text, separator) => text.split(separator),
  uri: (base, path) => new URL(path, base).href,
  concat: (...lists) => lists.flat(),
  union: (...objects) => Object.assign({}, ...objects),
  items: (object) => Object.entries(object).map(([key, value]) => ({ key, value })),
  map: (list, change) => list.map(change),
  filter: (list, keep) => list.filter(keep),
  createArray: (...items) => items,
  createObject: (...flat) => Object.fromEntries(flat.flatMap((key, i) => (i % 2 ? [] : [[key, flat[i + 1]]]))),
  uniqueString: () => 'abcdefghijklm',
  guid: (...parts) => `guid(${parts.join(',').replaceAll('/', '|')})`,
}
