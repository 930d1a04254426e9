"""The records that every layer shares: domains, scales, settings, rules, evidence and results."""
