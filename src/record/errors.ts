import { TurnkeepError } from '../errors'

/** A refusal that concerns one thread. `code` tells which. */
export class ThreadError extends TurnkeepError {
  override name = 'ThreadError'
}

export class TurnFinishedError extends TurnkeepError {
  override name = 'TurnFinishedError'

  constructor(readonly turn: number) {
    super('turn_finished', `Turn ${turn} has finished and takes no more events. Append to a later turn.`)
  }
}

export class TurnAlreadyFinishedError extends TurnkeepError {
  override name = 'TurnAlreadyFinishedError'

  constructor(readonly turn: number) {
    super('turn_already_finished', `Turn ${turn} has already been finished.`)
  }
}

export class DuplicateOperationError extends TurnkeepError {
  override name = 'DuplicateOperationError'

  constructor(readonly operationId: string) {
    super('duplicate_operation_id', 'Another execution has this operation id. Give each its own.')
  }
}

export class UnsavableValueError extends TurnkeepError {
  override name = 'UnsavableValueError'

  constructor(
    readonly path: string,
    problem: string,
  ) {
    super('value_not_savable', `Cannot save ${path}: ${problem}`)
  }
}

export class TypeNotRegisteredError extends TurnkeepError {
  override name = 'TypeNotRegisteredError'

  constructor(
    holder: string,
    readonly types: string[],
  ) {
    const names = types.map((name) => JSON.stringify(name)).join(', ')
    super(
      'type_not_registered',
      `${holder} holds type ${names}, which this agent does not register. Add it to "types".`,
    )
  }
}

export function threadNotFound(threadId: string): ThreadError {
  return new ThreadError('thread_not_found', `There is no thread ${JSON.stringify(threadId)}.`)
}

export function executionNotFound(id: string): ThreadError {
  return new ThreadError('execution_not_found', `This thread has no execution ${JSON.stringify(id)}.`)
}
