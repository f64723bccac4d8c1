"""`python -m features.support.parallel ARGUMENTS`: several Behave processes that share out the features."""

import pkgutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

from behave.runner import Runner

# One more than two cores can run, because scenarios often wait for a lock, a timeout or the disk.
PROCESSES = 3


class SharingRunner(Runner):
    """Runs each feature that no other process has claimed by the time this one is free."""

    def run_model(self, features=None):
        import_local_modules()
        # Slow files go first, so that no process is left with one at the end.
        return super().run_model(filter(self._claim, sorted(self.features, key=lambda f: "slow" not in f.tags)))

    def _claim(self, feature):
        try:
            Path(self.config.userdata["claims"], Path(feature.filename).name).touch(exist_ok=False)
        except FileExistsError:
            return False
        return True


def import_local_modules():
    """Hypothesis draws constants from the project's imported modules, so all come first, whatever feature runs."""
    for package in ("cleveragents", "support"):
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            with suppress(ImportError):  # Some sessions install no agent framework.
                import_module(module.name)


def main(arguments):
    with ExitStack() as stack:
        claims = stack.enter_context(tempfile.TemporaryDirectory())
        runner = "features.support.parallel:SharingRunner"
        command = [sys.executable, "-m", "behave", "--runner", runner, "-D", f"claims={claims}", *arguments]
        # The first process prints as it goes, and the output of the others follows it.
        held_back = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(PROCESSES - 1)]
        processes = [
            stack.enter_context(subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT))
            for output in [sys.stdout, *held_back]
        ]
        failures = [status for process in processes if (status := process.wait())]
        for output in held_back:
            output.seek(0)
            sys.stdout.buffer.write(output.read())
    return failures[0] if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
