"""The IR as text (`.sir`): a printer, and a parser that reads back all that it prints."""
