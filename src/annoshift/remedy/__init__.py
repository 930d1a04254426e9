"""From a diagnosis to an action: second opinions, labels on A's scale, and case-mix weights."""
