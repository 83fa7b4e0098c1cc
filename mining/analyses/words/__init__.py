"""Words and phrases of earlier notes that go with an outcome."""
