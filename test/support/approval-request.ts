/** What an approval card is drawn from. */
export const approvalRequest = (input, more = {}) => ({
  ...{ kind: 'approval' as const, threadId: 't', executionId: 'e', toolName: 'refund', displayName: 'Refund an order' },
  ...{ input, requestedBy: { id: 'u', name: '**Ann**' }, expiresAt: '2027-01-05T09:00:00.123Z', ...more },
})
