"""The commands and their arguments. Heavy imports wait inside them, so that --help is quick."""

from pathlib import Path
from typing import Annotated, Any

import typer

from covey.cli.display import show_error, show_progress, show_summary

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _reading(description: str, **settings: Any) -> Any:
    return typer.Option(help=description, rich_help_panel="Reading the file (worked out when not given)", **settings)


@app.callback()
def covey() -> None:
    """Find the clusters in a table."""


@app.command()
def cluster(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, xlsx or Parquet file.")],
    k: Annotated[int, typer.Option("-k", min=1, help="The number of clusters.")],
    out: Annotated[Path | None, typer.Option(help="The folder for the results. By default, a new one.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in --out.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seed of the random starts.")] = 0,
    sheet: Annotated[str | None, _reading("The name of the workbook's sheet.")] = None,
    header_row: Annotated[int | None, _reading("The row of column names, from 1; 0 if there is none.", min=0)] = None,
    separator: Annotated[str | None, _reading("The character between cells, or 'tab'.")] = None,
    decimal: Annotated[str | None, _reading("The decimal mark: '.' or ','.")] = None,
    encoding: Annotated[str | None, _reading("The text's encoding, such as cp1250.")] = None,
) -> None:
    """Label each row with its k-means cluster, using the columns of numbers."""
    from covey.tables.source import ReadOptions
    from covey.workflow import steps
    from covey.workflow.result import check_folder

    options = ReadOptions(encoding, "\t" if separator in ("tab", r"\t") else separator, decimal, sheet, header_row)
    if out:
        check_folder(out, file, overwrite)  # before the long work, not only after it
    with show_progress():
        result = steps.cluster(file, k, seed, options)
        written = result.write(out, overwrite)
    show_summary(result.summary, written)


def main(arguments: list[str] | None = None) -> int:
    """Run the command and return its exit status. Whatever the user can put right is told in one line."""
    try:
        return app(arguments, prog_name="covey", standalone_mode=False) or 0
    except typer.TyperException as error:
        show_error(f"{error.format_message()} See covey cluster --help.")
        return error.exit_code
    except (ValueError, OSError) as error:
        show_error(str(error))
    except MemoryError:
        show_error("There is not enough memory for this table.")
    return 1
