"""Risk models: training them, scoring patients with them, and explaining each risk."""
