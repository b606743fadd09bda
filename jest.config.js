module.exports = {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  testPathIgnorePatterns: ['system/', ...require('./test/long')].map((start) => `/test/${start}`),
  // It guards against a hang, and leaves room for a machine that is several times slower.
  testTimeout: 240_000,
  // Jest would take one worker on two cores, and most tests wait on other processes.
  maxWorkers: Math.max(2, Math.min(6, require('node:os').availableParallelism() - 1)),
  testSequencer: '<rootDir>/test/support/slow-first.js',
  globalSetup: '<rootDir>/test/support/global-setup.js',
  setupFilesAfterEnv: ['<rootDir>/test/support/end-async-storage.ts'],
  transform: { '\\.[cm]?[jt]s$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  // These packages ship as ES modules only.
  transformIgnorePatterns: [
    '/node_modules/(?!(.*/node_modules/)?(ai|@ai-sdk|@workflow|jose|devalue|strip-bom|p-map|htmlparser2|dom(handler|utils|elementtype|-serializer)|entities|zod(?=/.*[.]js$))/)',
  ],
  moduleNameMapper: {
    '^turnkeep$': '<rootDir>/src/index.ts',
    '^turnkeep/agents-sdk$': '<rootDir>/src/frontends/agents-sdk/index.ts',
    '^turnkeep/testing$': '<rootDir>/src/testing/index.ts',
    '^turnkeep/storage$': '<rootDir>/src/storage/index.ts',
  },
}
