"""What the layers hand to each other, and what the ledger keeps."""
