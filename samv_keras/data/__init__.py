"""Data: MultiViewData, the schema, splits and readers."""
