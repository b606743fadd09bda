// An ESLint rule for src/engine: the engine names a rule, and the rule makes the change to the head.

/** threads/ has the one change that is not in protocol/, which is the tombstone. */
const HOMES_OF_RULES = /\/(protocol|threads)\//

export default {
  meta: {
    type: 'problem',
    messages: { edits: 'Write this as `(draft) => someRule(draft, args)`, and make the change in protocol/.' },
  },
  create({ sourceCode, report }) {
    const imports = sourceCode.ast.body.filter(({ type }) => type === 'ImportDeclaration')
    const rules = imports
      .filter(({ source }) => HOMES_OF_RULES.test(source.value))
      .flatMap(({ specifiers }) => specifiers.map(({ local }) => local.name))

    const isDraft = (parameter) => {
      const type = sourceCode.parserServices.getTypeAtLocation(parameter)
      return ['head', 'items', 'now'].every((name) => type.getProperty(name))
    }

    function onlyNamesRule(node) {
      const { params, body } = node
      if (body.type !== 'CallExpression' || !rules.includes(body.callee.name)) return false
      const draft = sourceCode.getDeclaredVariables(node).find(({ identifiers }) => identifiers[0] === params[0])
      return draft?.references.length === 1 && draft.references[0].identifier === body.arguments[0]
    }

    return {
      ':function'(node) {
        if (node.params.some(isDraft) && !onlyNamesRule(node)) report({ node, messageId: 'edits' })
      },
    }
  },
}
