"""Progress bars and tables on the terminal."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from AtlasReplayLib.progress import Progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a callback that draws a bar for each stage on stderr, or nothing where that is not a terminal."""
    from tqdm import tqdm

    shown = ""
    bar: tqdm
    with ExitStack() as current:

        def show(stage: str, done: int, total: int) -> None:
            nonlocal shown, bar
            if stage != shown:
                shown = stage
                current.close()
                bar = current.enter_context(tqdm(desc=stage, total=total, initial=done, disable=None))
            bar.update(done - bar.n)

        yield show


def aligned_lines(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
