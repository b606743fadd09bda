import { BlobStorage } from 'turnkeep/storage'

const storage = new BlobStorage({ url: 'https://NAME.blob.core.windows.net', container: 'data' })

export async function increment(key: string): Promise<number> {
  for (;;) {
    const { value, version } = (await storage.read<{ count: number }>([key])).get(key)
    const count = (value?.count ?? 0) + 1
    const mode = value ? 'replace' : 'createOnly'
    const results = await storage.write({ [key]: { count } }, { mode, expectedVersion: version })
    if (results.get(key).status === 'succeeded') return count
  }
}
