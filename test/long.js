// The test files that `npm run test:long` runs, and `npm test` leaves out. A file belongs here if it takes more than
// about five seconds by itself on an idle machine. Each entry is the start of a path under test/.
module.exports = [
  // They start several hosts, emulators or other programs.
  'cli/commands',
  'cli/deployment/init',
  'cli/develop/reload',
  'cli/local-host/queue',
  'cli/local-host/two-hosts',
  'cli/operate/',
  'e2e/',
  'examples/',
  'frontends/admin/controls',
  'frontends/admin/erasure',
  'frontends/admin/storage-gateway',
  'frontends/agents-sdk/application',
  'frontends/agents-sdk/handler',
  'frontends/bot/ai-bot',
  'frontends/bot/sign-in',
  'frontends/responses/clients',
  'frontends/responses/crashes',
  'functions/triggers/journal-cleanup',
  'functions/triggers/turn-worker',
  'project/manual',
  'project/public-types',
  'releases/',
  'storage/contract',
  'storage/faults',
  'testing/runners',

  // They try very many inputs, crashes or schedules.
  'agent/model/mend-prompt',
  'engine/odd-answers',
  'engine/schedules',
  'frontends/agents-sdk/shared-writes',
  'functions/clients/merged-deltas',
  'helpdesk/',
  'simulation/mutations',
  'simulation/simulation',
  'testing/check-crashes',

  // They work on a large scale.
  'console/scale',
  'cost/',
  'engine/controls/usage-at-scale',
  'frontends/uploads',
  'threads/finding',
  'threads/memory',
]
