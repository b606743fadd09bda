import OpenAI from 'openai'

const client = new OpenAI({ baseURL: 'http://127.0.0.1:7071/api/v1', apiKey: 'unused' })
const headers = { 'Idempotency-Key': crypto.randomUUID() }
const first = await client.responses.create({ input: 'My laptop will not start.' }, { headers })
const stream = client.responses.stream({ input: 'Please open a ticket.', previous_response_id: first.id })
console.log((await stream.finalResponse()).output_text)
