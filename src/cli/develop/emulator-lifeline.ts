// Preloaded into an emulator, so that it saves its data and ends when `turnkeep dev` does, even by `kill -9`.
process.once('disconnect', () => {
  if (!process.emit('SIGTERM')) process.exit()
})
for (const output of [process.stdout, process.stderr]) output.on('error', () => {})
