"""The commands and their arguments. Heavy imports wait inside them, so that --help is quick."""

import gc
import os
import signal
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

import covey
from covey.cli.terminal import show_error, show_json, show_progress

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="rich")


def _panel(title: str) -> Any:
    def option(metavar: str, description: str, *names: str, **settings: Any) -> Any:
        return typer.Option(*names, metavar=metavar, help=description, rich_help_panel=title, **settings)

    return option


_clusters, _columns, _output = map(_panel, ["Clusters", "Columns (repeat an option for several)", "Output"])
_sizes, _reading = map(_panel, ["Sizes and repair", "Reading the file (worked out when not given)"])

Word = str | None
Words = list[str] | None
Count = int | None
Number = float | None
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV, TSV, xlsx, Parquet or .npy: one table.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.covey, or the folder that holds it.")]
Overwrite = Annotated[bool, _output("", "Replace earlier results at --out.", "--overwrite")]
Scheduler = Annotated[Word, _panel("Past one machine")("ADDRESS", "Run on this Dask scheduler, or on a 'local' one.")]
Json = Annotated[bool, _output("", "Print the summary alone, as JSON.", "--json")]
Missing = Annotated[Words, _reading("[COL=]CODE", "A code for a gap, such as -200.")]
Sheet = Annotated[Word, _reading("NAME", "The workbook's sheet.")]
HeaderRow = Annotated[Count, _reading("N", "The row of column names, from 1; 0 if there is none.")]
Separator = Annotated[Word, _reading("C", "The character between cells, or 'tab'.")]
Decimal = Annotated[Word, _reading("C", "The decimal mark: '.' or ','.")]
DateOrder = Annotated[Word, _reading("ORDER", "dmy, mdy or ymd.")]
Encoding = Annotated[Word, _reading("NAME", "The text's encoding, such as cp1250.")]
_METHODS = (
    "kmeans (the default), minibatch, medoids, clara, bisecting, ward, average, complete, single, weighted, centroid, "
    "median, diana, or split-merge for clusters of any shape."
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"covey {covey.__version__}")
        raise typer.Exit


@app.callback()
def _covey(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_show_version)] = False,
) -> None:
    """Find the clusters in a table, say what they are and whether they are real, and label new rows."""


@app.command()
def cluster(
    context: typer.Context,
    files: Files,
    k: Annotated[Count, _clusters("N", "The number of clusters. By default it is chosen.", "-k", min=1)] = None,
    method: Annotated[Word, _clusters("NAME", _METHODS)] = None,
    metric: Annotated[Word, _clusters("NAME", "euclidean, cosine, manhattan, chebyshev or correlation.")] = None,
    height: Annotated[Number, _clusters("H", "Cut a tree at this height, in place of -k.")] = None,
    similarity: Annotated[Number, _clusters("S", "Cut a tree at this cosine similarity, such as 0.6.")] = None,
    levels: Annotated[Words, _clusters("N,N...", "Also cut a tree into so many clusters, a column each.")] = None,
    outliers: Annotated[str, _clusters("HOW", "flag them, set them aside, or keep them in the fit.")] = "flag",
    like: Annotated[Path | None, _clusters("MODEL", "Keep this earlier model's numbers and names.")] = None,
    seed: Annotated[int, _clusters("N", "Seed of all that is random.")] = 0,
    use: Annotated[Words, _columns("COL", "Form the clusters from these columns alone.")] = None,
    describe: Annotated[Words, _columns("COL", "Only report it for each cluster, as an outcome.")] = None,
    ignore: Annotated[Words, _columns("COL", "Leave it out.")] = None,
    weights: Annotated[Words, _columns("COL=W", "Multiply it after scaling.", "--weight")] = None,
    kinds: Annotated[Words, _columns("COL=KIND", "Read it as number, category, date, text or id.", "--kind")] = None,
    scaling: Annotated[str, _columns("HOW", "default, standard, minmax, robust, unit or none.")] = "default",
    pca: Annotated[Number, _columns("N", "Keep N principal components, or below 1 that share.")] = None,
    embeddings: Annotated[Word, _columns("MODEL", "A sentence model for text, by hub name or folder.")] = None,
    min_size: Annotated[Count, _sizes("N", "The fewest rows in a k-means cluster.")] = None,
    max_size: Annotated[Count, _sizes("N", "The most rows in a k-means cluster.")] = None,
    split_loose: Annotated[bool, _sizes("", "Halve clusters much looser than the rest.", "--split-loose")] = False,
    merge_close: Annotated[bool, _sizes("", "Merge clusters that are close and tight.", "--merge-close")] = False,
    dissolve: Annotated[Count, _sizes("N", "Give clusters of under N rows to their neighbours.")] = None,
    missing: Missing = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    out: Annotated[Path | None, _output("DIR", "The folder for the results. By default, a new one.")] = None,
    sample_rows: Annotated[bool, _output("", "Whether report.html may show any of the table's rows.")] = True,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Cluster a table's rows, and write them with their labels, a report and a model."""
    parsed: dict[str, Any] = {
        "levels": [_parsed(int, "--levels", part) for listed in levels or () for part in listed.split(",")],
        "weights": {name: _parsed(float, "--weight", weight) for name, weight in _pairs("--weight", weights).items()},
        "kinds": _pairs("--kind", kinds),
    }
    with show_progress():
        from covey.cli.display import show_summary
        from covey.tables.files import paths_in
        from covey.workflow.outputs import check_folder

        if out:
            check_folder(out, paths_in(files), overwrite)  # before the long work, not only after it
        options = _options(context) | parsed
        if scheduler is not None:
            summary, written = _distributed().cluster_files(files, scheduler, out, overwrite, **options)
        else:
            result = covey.cluster(files, **options)
            summary, written = result.summary, result.write(out, overwrite)
    show_json(summary) if as_json else show_summary(summary, written)


@app.command()
def assign(
    context: typer.Context,
    model: ModelFile,
    files: Files,
    missing: Missing = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    out: Annotated[Path | None, _output("FILE", "The labelled file. By default, a new one.")] = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Label new rows with a saved model, and compare each cluster's share then and now."""
    with show_progress():
        from covey.cli.display import show_assignment
        from covey.tables.files import paths_in
        from covey.workflow.outputs import check_file

        if out:
            check_file(out, [model, *paths_in(files)], overwrite)
        loaded, options = covey.load(model), _options(context)
        if scheduler is not None:
            summary, written = _distributed().assign_files(loaded, files, scheduler, out, overwrite, **options)
        else:
            assignment = loaded.assign(files, **options)
            summary, written = assignment.summary, assignment.write(out, overwrite)
    show_json(summary) if as_json else show_assignment(summary, written)


@app.command()
def sql(
    model: ModelFile, table: Annotated[str, typer.Option(metavar="NAME", help="The table to label.")] = "data"
) -> None:
    """Print a query, for DuckDB and SQLite, that labels rows as the model does."""
    sys.stdout.buffer.write(covey.load(model).sql(table).encode())


@app.command()
def warm_up() -> None:
    """Compile every method for this CPU now, so that no later run waits. For images and clusters."""
    with show_progress():
        from covey.workflow.warm_up import warm_up

        folder = warm_up()
    print(f"The compiled kernels are in {folder}")


def main(arguments: list[str] | None = None) -> int:
    """Run the command and return its exit status. Whatever goes wrong is told in one line."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return app(arguments or ["--help"], prog_name="covey", standalone_mode=False) or 0
    except typer.TyperException as error:
        command = [word for word in arguments[:1] if word in ("cluster", "assign", "sql", "warm-up")]
        show_error(f"{error.format_message()} See {' '.join(['covey', *command])} --help.")
        return error.exit_code
    except (ValueError, OSError) as error:
        show_error(str(error))
    except MemoryError:
        show_error("There is not enough memory for this table.")
    except Exception as error:
        if os.environ.get("COVEY_TRACEBACK"):
            raise
        show_error(f"A fault in covey, {type(error).__name__}: {error}. Set COVEY_TRACEBACK=1 to see where.")
    return 1


def run() -> None:
    """The command's own process. Imports make many objects and few cycles, so the collector runs rarely."""
    gc.set_threshold(200_000)
    for ending in signal.Signals:
        if ending.name in ("SIGTERM", "SIGHUP") and signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, lambda number, _: sys.exit(128 + number))  # so that drafts are cleared away
    try:
        sys.exit(main())
    finally:
        gc.freeze()  # or the interpreter scans them all once more as it exits


def _distributed() -> Any:
    if not (find_spec("dask") and find_spec("distributed")):
        raise ValueError("--scheduler needs Dask. Install it with: pip install 'covey[dask]'")
    return import_module("covey.workflow.distributed.steps")


def _options(context: typer.Context) -> dict[str, Any]:
    """The arguments that the workflow takes under the same names."""
    own = ("files", "model", "out", "overwrite", "scheduler", "as_json")
    return {name: value for name, value in context.params.items() if name not in own}


def _pairs(flag: str, items: Words) -> dict[str, str]:
    pairs = [item.rpartition("=") for item in items or ()]
    for name, _, value in pairs:
        if not name:
            raise typer.BadParameter(f"{value!r} is not of the form COLUMN=VALUE.", param_hint=flag)
    return {name: value for name, _, value in pairs}


def _parsed(kind: type, flag: str, text: str) -> Any:
    try:
        return kind(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a {'whole ' * (kind is int)}number.", param_hint=flag) from None
