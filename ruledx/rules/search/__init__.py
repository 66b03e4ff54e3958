"""What both miners share: a NiaARM problem, and differential evolution to solve it."""
