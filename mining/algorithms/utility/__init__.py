"""High-utility itemsets. `result.mine_utility` is the way in; `query` alone loads no Numba."""
