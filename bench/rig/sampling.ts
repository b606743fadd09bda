export const isQuick = process.argv.includes('--quick')

/** How many samples to take in a full run, and in a quick one. */
export const samplesOf = (full: number, quick: number) => (isQuick ? quick : full)

export function median(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

export async function repeat<T>(times: number, work: (n: number) => Promise<T>) {
  const results: T[] = []
  for (let n = 0; n < times; n++) results.push(await work(n))
  return results
}

/** The median of each contender's samples. They take turns, and go first in turn, so that drift meets all alike. */
export async function interleaved(rounds: number, contenders: (() => Promise<number>)[]) {
  const samples = contenders.map((): number[] => [])
  const order = [...contenders.keys()]
  await repeat(rounds, async () => {
    for (const index of order.reverse()) samples[index].push(await contenders[index]())
  })
  return samples.map(median)
}
