import { z } from 'zod'
import { access } from '../../http/access/rules'
import { route } from '../../http/route'
import { OUTCOME_LIMIT, outcomeBody, toOutcome } from './outcome'
import { execution } from './threads/answers'

export const routes = [
  route({
    id: 'completeOperation',
    summary: 'Complete a long operation',
    method: 'post',
    path: '/operations/{operationId}',
    access: access.key,
    body: outcomeBody,
    maxBodyBytes: OUTCOME_LIMIT,
    // The caller is an outside system, so it learns nothing of the call but how it stands.
    answer: z.object({ operationId: z.string(), changed: z.boolean(), status: execution.shape.status }),
    async handle({ params: { operationId }, body, caller }, { engine }) {
      const { changed, execution } = await engine.completeOperation(operationId, { ...toOutcome(body), by: caller })
      return { operationId, changed, status: execution.status }
    },
  }),
]
