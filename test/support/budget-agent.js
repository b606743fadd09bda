// The API tests' agent, under a budget for each person.
module.exports = { ...require('./api-agent'), budget: { tokensPerUserPerDay: Number(process.env.BUDGET) } }
