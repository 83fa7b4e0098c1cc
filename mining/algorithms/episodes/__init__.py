"""Episode rules with their best time window, after WinMiner (Méger and Rigotti 2004)."""
