// Stands in for the module that the platform's worker gives an app, and collects the triggers that are registered.
const Module = require('node:module')

const triggers = {}
const core = {
  setProgrammingModel() {},
  log() {},
  registerHook() {},
  registerFunction({ name, bindings }) {
    triggers[name] = Object.values(bindings).find(({ type }) => type.endsWith('Trigger'))
  },
}
const load = Module.prototype.require
Module.prototype.require = function (name) {
  return name === '@azure/functions-core' ? core : load.call(this, name)
}

module.exports = { triggers }
