// The layout of src/, which docs/architecture.md explains. Imports of types count like any other.
const layers = [
  'storage',
  'record',
  'words',
  'agent',
  'protocol',
  'threads',
  'engine',
  'http',
  'frontends',
  'functions',
  'testing',
  'helpdesk',
  'cli',
]
const folders = (names) => `^src/(${names.join('|')})/`
const packages = (names) => `(^|/)node_modules/(${names.join('|')})/`
const rule = (name, comment, from, to) => ({ name, comment, severity: 'error', from, to })

module.exports = {
  forbidden: [
    rule('circle', 'Files that import each other are one concept, or lack an interface.', {}, { circular: true }),
    ...layers.map((layer, row) =>
      rule(
        'upward',
        `${layer}/ imports only from the folders before it.`,
        { path: folders([layer]) },
        { path: folders([...layers.slice(row + 1), 'console']) },
      ),
    ),
    rule('upward', 'Every folder imports errors.ts.', { path: '^src/errors\\.ts$' }, { path: '^src/' }),
    rule(
      'entry-point',
      'Import the module itself.',
      { path: folders(layers.slice(0, layers.indexOf('helpdesk'))) },
      { path: '^src/index\\.ts$' },
    ),
    rule(
      'front-ends-apart',
      'What two front ends need belongs to the engine.',
      { path: '^src/frontends/([^/]+)/', pathNot: '^src/frontends/agents-sdk/' },
      { path: '^src/frontends/', pathNot: '^src/frontends/$1/' },
    ),
    rule(
      'front-ends-translate',
      'A front end knows the door, in engine/door/, and neither how a thread is stored nor its rules.',
      { path: folders(['frontends', 'http']) },
      { path: folders(['record', 'protocol']) },
    ),
    rule(
      'sample-is-public',
      'The sample uses the public API only.',
      { path: folders(['helpdesk']) },
      { path: '^src/', pathNot: '^src/helpdesk/|^src/(storage/)?index\\.ts$' },
    ),
    rule(
      'console-speaks-http',
      'The console knows only the HTTP API.',
      { path: folders(['console']) },
      { path: '^src/', pathNot: folders(['console']) },
    ),
    rule(
      'no-clients',
      'Clients are passed in, so that the simulation can stand in for them.',
      { path: folders(['record', 'protocol', 'threads', 'engine']) },
      { path: `${packages(['@azure', '@microsoft'])}|^(node:)?https?$` },
    ),
    rule(
      'rules-run-no-model',
      'The record and the rules know the AI SDK by its types alone.',
      { path: folders(['record', 'protocol', 'threads']) },
      { path: packages(['ai', '@ai-sdk']), dependencyTypesNot: ['type-only'] },
    ),
  ],
  options: {
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    doNotFollow: { path: 'node_modules' },
    exclude: { path: '^dist/' },
  },
}
