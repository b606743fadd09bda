import { execFileSync } from 'node:child_process'
import { withApps } from '../rig/apps'
import { median, repeat } from '../rig/sampling'
import { ratioRow, round, type Measure } from '../table'

const THREADS = 1000
const TURNS = 5
const AT_ONCE = 16
/** Half of the smallest instance, which also holds the Functions host. */
const HEAP_MB = 256

const residentMegabytes = (pid: number) => Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)])) / 1024

export const memory: Measure = (stack) =>
  withApps(
    stack,
    ['turnkeep'],
    async ({ host, say }) => {
      const chats = Array.from({ length: THREADS }, stack.chat)
      const samples: number[] = []
      await repeat(TURNS, () => {
        const left = [...chats]
        const talk = async () => {
          for (let chat = left.pop(); chat; chat = left.pop()) {
            if (left.length % 50 === 0) samples.push(residentMegabytes(host.pid))
            await say(chat)
          }
        }
        return Promise.all(Array.from({ length: AT_ONCE }, talk))
      })
      const peak = Math.max(...samples)
      const quarter = samples.length / 4
      const [third, last] = [median(samples.slice(-2 * quarter, -quarter)), median(samples.slice(-quarter))]
      return [
        {
          measure: `Peak memory over 5,000 turns in 1,000 threads, with a heap limit of ${HEAP_MB} MB`,
          ...{ figure: `${round(peak, 0)} MB`, target: '< 512 MB', met: peak < 512 },
        },
        ratioRow('– last quarter against the third', last / third, 1.1, `${round(last, 0)} : ${round(third, 0)} MB`),
      ]
    },
    // So that the wake-ups are handled as the run goes on.
    { TURN_LEASE_SECONDS: '5', NODE_OPTIONS: `--max-old-space-size=${HEAP_MB}` },
  )
