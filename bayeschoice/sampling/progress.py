"""A progress bar that shows itself only once the work proves long."""

from tqdm import tqdm

_QUIET_SECONDS = 2.0


class Progress:
    """One line for all the stages of a call. Time decides what is shown, never what is computed."""

    def __init__(self, enabled: bool) -> None:
        self._bar = tqdm(disable=not enabled, delay=_QUIET_SECONDS, miniters=0)

    def stage(
        self, name: str, unit: str = "", total: int | None = None, slow: bool = False
    ) -> None:
        """Start a stage. A ``slow`` one is shown at once, since it cannot report as it goes."""
        bar = self._bar
        if not bar.disable:
            bar.desc, bar.unit, bar.total, bar.n, bar.last_print_n = name, f" {unit}", total, 0, 0
            bar.bar_format = "{l_bar}{bar}| {elapsed}" if total else "{desc}: {n}{unit} [{elapsed}]"
            if slow:
                bar.delay, bar.bar_format = 0, bar.bar_format if unit else "{desc}"
                bar.refresh()

    def advance(self, amount: int = 1) -> None:
        self._bar.update(amount)

    def reach(self, done: int) -> None:
        self._bar.update(done - self._bar.n)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
