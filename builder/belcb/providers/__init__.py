"""Everything that asks a model: API clients, Batch APIs, exchange files and the journal."""
