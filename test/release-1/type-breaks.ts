// Finds what a module has removed or narrowed since a release. Plain assignability cannot: it misses a lost optional
// property and a method's narrowed parameter, and it refuses a new kind of event.
import ts from 'typescript'

/** 1: the package gives such a value to a program. -1: a program gives it. 0: a type that is only named. */
type Flow = number

const { TypeFlags, SymbolFlags } = ts
const partsOf = (type: ts.Type) => (type.isUnion() ? type.types : [type])
const isOptional = (symbol: ts.Symbol) => Boolean(symbol.flags & SymbolFlags.Optional)
const isObject = (type: ts.Type) => Boolean(type.flags & (TypeFlags.Object | TypeFlags.Intersection))
const isForeign = (symbol?: ts.Symbol) =>
  symbol?.declarations?.some((node) => node.getSourceFile().fileName.includes('/node_modules/'))
const isPublic = ({ name, valueDeclaration: node }: ts.Symbol) =>
  !/^(#|__[#@]|prototype$)/.test(name) && !(node && ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Private)

export function typeBreaks(program: ts.Program, releasedFile: string, currentFile: string, values: string[]): string[] {
  const checker = program.getTypeChecker()
  const typeOf = (symbol: ts.Symbol) => checker.getTypeOfSymbol(symbol)
  const known = new Map<ts.Type, Map<ts.Type, Record<Flow, string[]>>>()
  const at = (place: string, breaks: string[]) => breaks.map((text) => place + text)
  /** Nothing if one candidate fits, and otherwise the breaks of the nearest. */
  const best = (candidates: string[][]) => candidates.toSorted((a, b) => a.length - b.length)[0]

  function compare(old: ts.Type, now: ts.Type, flow: Flow): string[] {
    if (old === now) return []
    const pairs = known.get(old) ?? known.set(old, new Map()).get(old)
    const results = pairs.get(now) ?? pairs.set(now, {}).get(now)
    if (results[flow]) return results[flow]
    // A type that holds itself is taken to fit while it is being compared.
    results[flow] = []
    return (results[flow] = compareAnew(old, now, flow))
  }

  function compareAnew(old: ts.Type, now: ts.Type, flow: Flow): string[] {
    const pairwise = (olds: readonly ts.Type[] = [], nows: readonly ts.Type[] = []) =>
      olds.flatMap((type, index) => (nows[index] ? compare(type, nows[index], flow) : [' has lost an element']))
    if (isForeign(old.aliasSymbol) && old.aliasSymbol === now.aliasSymbol) {
      return pairwise(old.aliasTypeArguments, now.aliasTypeArguments)
    }
    if (old.isUnion() || now.isUnion()) return compareUnions(old, now, flow)
    if (old.isTypeParameter() && now.isTypeParameter()) {
      const [was, is] = [old, now].map((type) => type.getConstraint() ?? checker.getUnknownType())
      return compare(was, is, -Math.abs(flow))
    }
    // A parameter that has become generic still takes whatever fits its constraint.
    if (flow < 0 && now.isTypeParameter()) return compare(old, now.getConstraint() ?? checker.getUnknownType(), flow)
    if (isForeign(old.symbol) && old.symbol === now.symbol && 'target' in old) {
      const [olds, nows] = [old, now].map((type) => checker.getTypeArguments(type as ts.TypeReference))
      if (old.symbol.flags & (SymbolFlags.Interface | SymbolFlags.Class)) return pairwise(olds, nows)
    }
    if (isObject(old) && isObject(now)) return compareObjects(old, now, flow)
    const fits =
      (flow <= 0 && checker.isTypeAssignableTo(old, now)) || (flow >= 0 && checker.isTypeAssignableTo(now, old))
    const [was, is] = [old, now].map((type) => checker.typeToString(type))
    return fits || was === is || (flow > 0 && was === 'void') ? [] : [` was ${was}, and is ${is}`]
  }

  /** Every member must stay. What is given out may gain a new literal or variant, but not, say, `undefined`. */
  function compareUnions(old: ts.Type, now: ts.Type, flow: Flow): string[] {
    if (flow >= 0 && old.flags & (TypeFlags.Unknown | TypeFlags.Void)) return []
    const kindOf = (type: ts.Type) => (isObject(type) ? 'object' : checker.getBaseTypeOfLiteralType(type))
    const lost = partsOf(old).flatMap((part) => {
      if (partsOf(now).includes(part) || (flow > 0 && part.flags & TypeFlags.Undefined)) return []
      const alike = partsOf(now).filter((other) => kindOf(other) === kindOf(part) || other.flags & TypeFlags.Unknown)
      const rivals = alike.length > 0 ? alike : partsOf(now)
      return best(rivals.map((other) => compare(part, other, flow)))
    })
    const isNewKind = (part: ts.Type) =>
      part.flags & ~TypeFlags.Instantiable && !partsOf(old).some((other) => kindOf(other) === kindOf(part))
    const gained = flow > 0 ? partsOf(now).filter(isNewKind) : []
    return [...lost, ...gained.map((part) => ` may now be ${checker.typeToString(part)}`)]
  }

  function compareObjects(old: ts.Type, now: ts.Type, flow: Flow): string[] {
    const changed = old
      .getProperties()
      .filter(isPublic)
      .flatMap((was) => {
        const is = now.getProperty(was.name)
        if (!is || !isPublic(is)) return [`.${was.name} is gone`]
        return at(`.${was.name}`, compare(typeOf(was), typeOf(is), flow))
      })
    const demanded = now.getProperties().filter((is) => {
      const was = old.getProperty(is.name)
      return flow < 0 && isPublic(is) && !isOptional(is) && (!was || isOptional(was))
    })
    const calls = [ts.SignatureKind.Call, ts.SignatureKind.Construct].flatMap((kind) =>
      checker.getSignaturesOfType(old, kind).flatMap((was) => {
        const overloads = checker.getSignaturesOfType(now, kind)
        return best(overloads.map((is) => compareCalls(was, is, flow))) ?? [' can no longer be called']
      }),
    )
    const [was, is] = [old, now].map((type) => type.getStringIndexType())
    const indexed = !was ? [] : is ? at('[]', compare(was, is, flow)) : ['[] is gone']
    return [...changed, ...demanded.map(({ name }) => `.${name} is now required`), ...calls, ...indexed]
  }

  function compareCalls(old: ts.Signature, now: ts.Signature, flow: Flow): string[] {
    const isNeeded = ({ valueDeclaration: node }: ts.Symbol) =>
      ts.isParameter(node) && !node.dotDotDotToken && !checker.isOptionalParameter(node)
    const added = flow > 0 ? now.parameters.slice(old.parameters.length).filter(isNeeded) : []
    const parameters = old.parameters.flatMap((was, index) => {
      if (!now.parameters[index]) return [`(${was.name}) is gone`]
      const [before, after] = [old, now].map((signature) => signature.getTypeParameterAtPosition(index))
      return at(`(${was.name})`, compare(before, after, -flow || 0))
    })
    // `tool` and `defineAgent` hand back the program's own object, and `hostBot` an agent for the program to export.
    const returned = old.getReturnType()
    const echoes =
      returned.symbol?.name === 'Agent' || old.parameters.some((parameter) => typeOf(parameter) === returned)
    const result = compare(returned, now.getReturnType(), echoes ? 0 : flow)
    return [...added.map(({ name }) => `(${name}) is now required`), ...parameters, ...at('()', result)]
  }

  const exportsOf = (file: string) =>
    new Map(
      checker
        .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))
        .map((symbol) => [symbol.name, symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol]),
    )
  const current = exportsOf(currentFile)
  return [...exportsOf(releasedFile)].flatMap(([name, was]) => {
    const is = current.get(name)
    const isValue = values.includes(name)
    if (!is || (isValue && !(is.flags & SymbolFlags.Value))) return [`${name} is gone`]
    const [old, now] = [was, is].map((symbol) => (isValue ? typeOf(symbol) : checker.getDeclaredTypeOfSymbol(symbol)))
    return at(name, compare(old, now, isValue ? 1 : 0))
  })
}
