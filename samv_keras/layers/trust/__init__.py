"""How far each view of a sample can be trusted. docs/trust.md describes the method."""
