import js from '@eslint/js'
import node from 'eslint-plugin-n'
import globals from 'globals'
import tseslint from 'typescript-eslint'
import namesARule from './scripts/eslint-names-a-rule.mjs'

export default tseslint.config(
  {
    ignores: ['dist/', 'deploy/', '.cache/', '.turnkeep/', 'src/console/api/openapi.d.ts', 'test/releases/*/samples/'],
  },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }] },
  },
  {
    // Everything but the browser app must also run on Node 20, on paths that no test takes too.
    ignores: ['src/console/**'],
    plugins: { n: node },
    settings: { node: { version: '^20.19.0 || >=22.12.0' } },
    rules: {
      'n/no-unsupported-features/es-syntax': 'error',
      'n/no-unsupported-features/node-builtins': ['error', { allowExperimental: true }],
    },
  },
  { files: ['**/*.js', '**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  {
    files: ['test/**'],
    ignores: ['test/system/**'],
    rules: {
      'no-restricted-imports': [
        'error',
        { patterns: [{ group: ['**/system/**', 'playwright-core'], message: '`npm test` needs nothing but Node.' }] },
      ],
    },
  },
  {
    files: ['src/**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
    },
  },
  {
    files: ['src/engine/**/*.ts'],
    // Its `commit` makes the draft that every rule gets.
    ignores: ['src/engine/services.ts'],
    plugins: { turnkeep: { rules: { 'names-a-rule': namesARule } } },
    rules: { 'turnkeep/names-a-rule': 'error' },
  },
)
