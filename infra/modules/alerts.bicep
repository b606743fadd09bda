param location string
param tags object
param insightsId string
param email string

var alerts = [
  {
    event: 'execution.unknown'
    severity: 1
    description: 'A tool was interrupted and may or may not have taken effect. Find out which, then resolve the execution.'
  }
  {
    event: 'turn.failed'
    severity: 2
    description: 'A turn ended in an error. The journal of its thread has the cause.'
  }
  {
    event: 'task.failed'
    severity: 2
    description: 'A task has failed, or one of its undos has. The error of the task says why.'
  }
  {
    event: 'task.stuck'
    severity: 2
    description: 'The deployed build cannot run a task. The error of the task names the difference. Deploy a build that fits it.'
  }
  {
    event: 'input.late'
    severity: 2
    description: 'An input waited too long for its turn. Check the queue worker, and what ran before it in its thread.'
  }
  {
    event: 'hold.long'
    severity: 2
    description: 'A turn has been held for over ten minutes. The reason in the log line says whether it waits for the model, a budget, a build or the end of a pause.'
  }
  {
    event: 'reply.undelivered'
    severity: 2
    description: 'A channel did not take a reply.'
  }
  {
    event: 'wakeup.poisoned'
    severity: 1
    description: 'A wake-up failed until it reached the poison queue. Its thread waits until the cause is gone.'
  }
  {
    event: 'work.late'
    severity: 1
    description: 'The oldest waiting work is overdue, by the ageSeconds of the log line. Check that the queue worker runs.'
  }
]

resource recipients 'Microsoft.Insights/actionGroups@2023-01-01' = {
  name: 'operators'
  location: 'global'
  tags: tags
  properties: {
    enabled: true
    groupShortName: 'turnkeep'
    emailReceivers: [{ name: 'operator', emailAddress: email, useCommonAlertSchema: true }]
  }
}

// Rules read log lines, not metrics: a line leaves the process at once, and a metric can die with its instance.
resource rule 'Microsoft.Insights/scheduledQueryRules@2022-06-15' = [
  for alert in alerts: {
    name: replace(alert.event, '.', '-')
    location: location
    tags: tags
    kind: 'LogAlert'
    properties: {
      displayName: 'Turnkeep: ${alert.event}'
      description: alert.description
      severity: alert.severity
      enabled: true
      scopes: [insightsId]
      // The window is wider than the interval, so that a line that is ingested late is still seen.
      evaluationFrequency: 'PT5M'
      windowSize: 'PT15M'
      autoMitigate: false
      muteActionsDuration: 'PT15M'
      // A new workspace has no tables yet to check the query against.
      skipQueryValidation: true
      criteria: {
        allOf: [
          {
            query: 'traces | where message has "${alert.event}" | where tostring(parse_json(message).event) == "${alert.event}"'
            timeAggregation: 'Count'
            operator: 'GreaterThan'
            threshold: 0
            failingPeriods: { numberOfEvaluationPeriods: 1, minFailingPeriodsToAlert: 1 }
          }
        ]
      }
      actions: { actionGroups: [recipients.id] }
    }
  }
]

// Timers can stop while HTTP goes on working. Schedules, work.late and wakeup.poisoned then stop with them.
resource silence 'Microsoft.Insights/scheduledQueryRules@2022-06-15' = {
  name: 'app-silent'
  location: location
  tags: tags
  kind: 'LogAlert'
  properties: {
    displayName: 'Turnkeep: app.silent'
    description: 'The timer that runs each minute has not finished for half an hour. Look for tick.failed in the log. If there is none, restart the app.'
    severity: 1
    enabled: true
    scopes: [insightsId]
    evaluationFrequency: 'PT15M'
    windowSize: 'PT30M'
    autoMitigate: true
    skipQueryValidation: true
    criteria: {
      allOf: [
        {
          query: 'traces | where message has "tick.finished" | where tostring(parse_json(message).event) == "tick.finished"'
          timeAggregation: 'Count'
          operator: 'LessThan'
          threshold: 1
          failingPeriods: { numberOfEvaluationPeriods: 1, minFailingPeriodsToAlert: 1 }
        }
      ]
    }
    actions: { actionGroups: [recipients.id] }
  }
}
