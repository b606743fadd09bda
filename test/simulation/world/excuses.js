// Whatever the checker lets pass because of a fault. A run prints how many schedules needed each excuse: one that is
// never needed can go, and one that is needed more often after a change may be hiding a fault.
//
// Ask for an excuse last, once the check has failed: `if (isWrong && !world.excuse('name', isJustified)) yield …`.
exports.EXCUSES = {
  unacknowledged: 'Work stood still whose sender had given up with no acknowledgement.',
  hiddenWakeUp: 'Work stood still for over two minutes, after more than one fault.',
  callLost: 'A host reported an outage of a service, just after it had lost a call of that service.',
  modelLost: 'A turn failed after calls of the model were lost, and a long fault had used up its hold.',
  delayNotice: 'A person was told of a delay, after a call of the model was lost, or was refused beside another fault.',
  workersLost: 'A turn failed after four or more of its workers may have been lost.',
  stepDisturbed: 'A turn failed at a step that met a fault while it ran.',
  callDisturbed: 'A call that met a fault while it ran was left unknown.',
  repeatedDelivery: 'A reply or an afterTurn call was repeated after a fault.',
  approvalOutlasted: 'An approval expired during a fault of over a day.',
  olderBuild: 'An older build stopped waiting for the newer, which a fault held up.',
  staleControls: 'A tool began under a control that a fault kept its host from reading.',
  refusedAndStored: 'An input was refused after an attempt whose answer was lost had stored it.',
  budgetUncounted: 'A budget was not met exactly, after a fault.',
  childFailed: "A sub-agent's task failed after four or more faults, or lost calls of the model.",
  digestMissed: "A schedule's occurrence was missed after four or more faults.",
  lateWriter:
    'Erased words stayed for over an hour, or a given-up message came later, because a fault held up a writer.',
  afterTurnStalled: 'An afterTurn call timed out on a host that stood still.',
  idNeverStored: "A stream or a card was left open, because a fault kept the channel's id from the head.",
  stalledSender: 'A worker that had stood still sent a stream or a card after the thread had moved on.',
  ratingUnmatched: "A rating found no turn, because a fault kept the message's id from the head.",
  fileLeftOut: 'A file was left out, and the model was told so, after a fault of the channel.',
}
