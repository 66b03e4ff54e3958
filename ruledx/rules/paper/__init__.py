"""The miner of Kopitar et al. 2024: NiaARM's own search, as published and for any table."""
