"""What a reviewer runs: reproduce with its preflight, verify, diff and accept."""
