"""What makes a run fail although no message is lost. `run` warns of the same thing."""

GROWING = "a backlog keeps growing"
"""A buffer only puts off the loss, or the delay, that an overload brings. None is allowed."""

SLIGHT_GROWTH_PCT = 5
"""Less may be a queue that settles, as under adaptive moderation, which a longer run shows."""
