"""How the time of a step grows with its context."""

from statistics import median

from benchmarks.compare.contenders import Ours, OursContinued, ready
from benchmarks.compare.targets import within
from benchmarks.measuring import duration, timed, volume
from benchmarks.workloads import generate_run

STEPS_COMPARED = 50
MESSAGE_BYTES = 2000


def growth(place, options):
    length = 500 if options.quick else 5000
    store = place.another()
    with ready(OursContinued, store) as ours:
        seconds = list(ours.step_times(generate_run(length, step_bytes=MESSAGE_BYTES)))
    store.drop()
    early, late = (median(seconds[end - STEPS_COMPARED : end]) for end in (100, length))
    yield within(f"Step {length:,} with Continued", duration, late, "step 100", early, 2)

    small = 600_000 if options.quick else 6_000_000
    per_byte = {size: _whole_step(place, size) / size for size in (small, 10 * small)}
    yield within(
        f"Each MB of a whole context of {volume(10 * small)}",
        duration,
        per_byte[10 * small] * 1e6,
        f"of {volume(small)}",
        per_byte[small] * 1e6,
        1.5,
    )


def _whole_step(place, size):
    """The median time of a step that adds one message to a context of this size, all of it built anew."""
    store, seconds = place.another(), []
    with ready(Ours, store) as ours:
        for step in range(6):
            count = size // MESSAGE_BYTES + step
            context = [{"role": "user", "content": f"{n:09} " * (MESSAGE_BYTES // 10)} for n in range(count)]
            seconds.append(timed(ours.record_small, "plan", _fields(context))[0])
    store.drop()
    return median(seconds[1:])


def _fields(context):
    return {"decision_type": "response", "question": "What next?", "chosen_option": "Go on", "context": context}
