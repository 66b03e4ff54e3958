"""The default miner: a short list of weighted rules that each conclude an outcome."""
