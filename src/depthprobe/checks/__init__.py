"""What a reviewer runs, and what guards a long run: verify, diff, recertify, doctor, preflight."""
