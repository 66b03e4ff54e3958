"""The miner of Kopitar et al. 2024: NiaARM's own search, restarted until a list passes."""
