import OpenAI from 'openai'

const client = new OpenAI({
  baseURL: 'http://127.0.0.1:7071/api/v1',
  apiKey: 'unused',
  defaultHeaders: { 'x-functions-key': process.env.RESPONSES_KEY },
})

export async function talk(): Promise<string> {
  const first = await client.responses.create(
    { input: 'My laptop will not start.' },
    { headers: { 'Idempotency-Key': crypto.randomUUID() } },
  )
  const stream = client.responses.stream({ input: 'Please open a ticket.', previous_response_id: first.id })
  stream.on('response.output_text.delta', ({ delta }) => process.stdout.write(delta))
  return (await stream.finalResponse()).output_text
}
