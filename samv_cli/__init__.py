"""The `samv` command: parsing and printing. Each command imports the library itself, so `--help` is instant."""
