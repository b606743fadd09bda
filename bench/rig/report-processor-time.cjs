// Loaded into each contender's host, which then prints its own processor time when it is signalled.
process.on('SIGUSR2', () => {
  const { user, system } = process.cpuUsage()
  console.log(`Processor time: ${(user + system) / 1000} ms`)
})
