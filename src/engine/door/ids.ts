// How a front end names threads, inputs and people, so that every instance comes to the same names.

export { executionNotFound, threadNotFound } from '../../record/errors'
export { threadOfExecution } from '../../record/calls'
export {
  digest,
  INPUT_KEY_LENGTH,
  inputKey,
  isOfChannel,
  normalUserId,
  sortedJson,
  threadIdFor,
  turnReference,
} from '../../record/names'
