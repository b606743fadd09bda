// The compiled code under test.
const { join } = require('node:path')

const load = (path) => require(join(__dirname, '..', '..', '..', 'dist', path))

exports.build = {
  ...load('storage/memory-storage'),
  ...load('errors'),
  ...load('storage/errors'),
  ...load('record/commits/invariants'),
  ...load('record/names'),
  ...load('record/format/stored-head'),
  ...load('threads/people/personal-data'),
  ...load('threads/stores/stores'),
  ...load('engine/engine'),
  ...load('engine/ports'),
  ...load('agent/model/ports'),
  ...load('agent/workflow'),
  ...load('record/tasks'),
  ...load('testing/virtual/host'),
  ...load('testing/virtual/queue'),
  ...load('testing/virtual/timeline'),
  workerTrigger: load('functions/triggers/turn-worker').handle,
  timerTrigger: load('functions/triggers/tick').handle,
}
