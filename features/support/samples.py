"""Random examples that one step draws and later steps use."""

from hypothesis import given, settings


def draw(count, strategy):
    """Up to `count` examples, the same ones in every run."""
    drawn = []

    @settings(max_examples=count)
    @given(strategy)
    def keep(example):
        drawn.append(example)

    keep()
    return drawn
