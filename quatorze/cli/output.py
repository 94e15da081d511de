"""What commands show. Results go to standard output and progress to standard error."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from quatorze.benchmarks.report.formats import with_interval as with_interval

if TYPE_CHECKING:
    from quatorze.training.run.progress import TrainingProgress


def print_json(content: object) -> None:
    print(json.dumps(content))


def print_table(
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    justify: Literal["left", "right"] = "right",
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text  # so that a name is never read as markup

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, name in enumerate(header):
        table.add_column(Text(name), justify=justify if column else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    print(title)
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


@contextlib.contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Yields `update(done, total, note)`. Without a terminal, it prints the note at every 10%.

    Inside the block, whatever an agent prints goes to standard error.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=14),
        TextColumn("{task.percentage:3.0f}%"),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[note]}", markup=False),
    )
    bar = Progress(*columns, console=console, disable=not console.is_terminal)
    task, tenths = bar.add_task(title, total=None, note=""), 0

    def update(done: int, total: int, note: str = "") -> None:
        nonlocal tenths
        tenths = min(tenths, 10 * done // total)  # a later stage starts again
        bar.update(task, completed=done, total=total, note=note)
        if note and not console.is_terminal and 10 * done // total > tenths:
            tenths = 10 * done // total
            print(f"{title}: {min(done / total, 1):4.0%}  {note}", file=sys.stderr)

    shown: Any = bar if console.is_terminal else contextlib.nullcontext()
    with contextlib.redirect_stdout(sys.stderr), shown:
        yield update


@contextlib.contextmanager
def training_bar(title: str) -> Iterator[Callable[["TrainingProgress"], None]]:
    with progress_bar(title) as update:

        def show(report: "TrainingProgress") -> None:
            note = f"{report.steps_per_second:,.0f} steps/s"
            if report.latest:
                note += f", {report.latest.score:.2f} against {report.latest.opponent}"
            update(report.done, report.total, note)

        yield show
