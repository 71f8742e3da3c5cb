"""Read a data file: for training, or in the way in which a model's training file was read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qpsvm.errors import InputError
from qpsvm.io import columns
from qpsvm.io.cells import listed, quoted
from qpsvm.io.labels import check_classes, refusal, table_labels, whole_labels
from qpsvm.io.layout import Layout, find_layout
from qpsvm.io.libsvm_data import error_at, is_libsvm, read_libsvm
from qpsvm.io.schema import Schema, positions
from qpsvm.io.source import ReadOptions, Source, read_source
from qpsvm.io.table import Table

_NO_TARGET = "none"


@dataclass(frozen=True)
class Dataset:
    """Features as they are in the file, before any scaling or encoding."""

    name: str
    features: Any  # a sparse matrix, or a DataFrame of the schema's features in their order
    y: Any  # None if there are no labels
    schema: Schema
    notes: list[str]  # each choice of the reader that a user should know of


def read_training_file(path: Path, task: str, options: ReadOptions) -> Dataset:
    """`task` is "classification", "regression" or "outliers"."""
    source = read_source(path, options)
    if options.separator is None and is_libsvm(source):
        return _training_rows(source, task, options)
    return _training_table(source, task, options)


def read_file_like(path: Path, schema: Schema, options: ReadOptions, numbers: bool) -> Dataset:
    """The schema's features, and any labels: as `numbers` or as words, NaN or empty if missing."""
    source = read_source(path, options)
    if options.separator is None and is_libsvm(source):
        if schema.text:
            raise source.error("The model has columns of text, which LIBSVM's format cannot hold.")
        known = options.zero_based if options.zero_based is not None else schema.first_index == 0
        X, y, _ = read_libsvm(source, known)
        y = y if numbers or y is None else np.array([f"{label:.15g}" for label in y], dtype=object)
        return Dataset(source.name, X, y, schema, [])
    return _table_like(source, schema, options, numbers)


def _training_rows(source: Source, task: str, options: ReadOptions) -> Dataset:
    for name in ("target", "ignore", "keep", "categorical"):
        if getattr(options, name):
            raise source.error(f"--{name} is for tables, and this file is in LIBSVM's format.")

    def refuse(cause: str, row: Any) -> InputError:
        return source.error(cause) if row is None else error_at(source, row, cause)

    X, y, first_index = read_libsvm(source, options.zero_based)
    notes = []
    if task == "outliers":
        y = None
    elif y is None:
        raise refuse("The row has no label before its features.", 0)
    elif task == "classification":
        notes = check_classes(y := whole_labels(y, refuse), refuse)
    return Dataset(source.name, X, y, Schema(X.shape[1], first_index=first_index), notes)


def _layout(source: Source, options: ReadOptions, known: Schema | None) -> Layout:
    layout = find_layout(source, options, known)
    if layout.header and (twice := [n for n, k in Counter(layout.names).items() if n and k > 1]):
        cause = f"Two columns are named {quoted(twice[0])}. Rename one, or pass --no-header."
        raise source.error(cause, layout.header.line)
    return layout


def _chosen(source: Source, layout: Layout, option: str, given: Sequence[str] | None) -> list[int]:
    """The columns that an option names, or numbers from 1."""
    chosen = []
    for text, at in zip(given or [], positions(given or [], layout.names), strict=True):
        if at is None and text.isdecimal() and 1 <= float(text) <= len(layout.names):
            at = int(text) - 1
        if at is None:
            names = f"{listed([*map(quoted, layout.names)])}, or " if layout.header else ""
            raise source.error(
                f"{option} {quoted(text)} is not a column. "
                f"Use {names}a number from 1 to {len(layout.names)}."
            )
        chosen.append(at)
    return chosen


def _target(source: Source, layout: Layout, task: str, options: ReadOptions) -> int | None:
    if options.target == _NO_TARGET and _NO_TARGET not in layout.names:
        if task != "outliers":
            raise InputError("This model needs labels. --target none is for one-class and svdd.")
        return None
    if options.target is not None:
        return _chosen(source, layout, "--target", [options.target])[0]
    ignored = _chosen(source, layout, "--ignore", options.ignore)
    last = max({*range(len(layout.names))} - {*ignored}, default=0)
    return None if task == "outliers" and last == 0 else last


def _training_table(source: Source, task: str, options: ReadOptions) -> Dataset:
    layout = _layout(source, options, None)
    ignore, keep, verbatim = (
        {*_chosen(source, layout, f"--{name}", getattr(options, name))}
        for name in ("ignore", "keep", "categorical")
    )
    target = _target(source, layout, task, options)
    as_text = verbatim | ignore | ({target} if task == "classification" else set())
    table = Table(source, layout, {j for j in as_text if j is not None}, options.decimal)
    used = [j for j in range(len(layout.names)) if j not in ignore]
    columns.check_no_total(table, used)
    if task == "outliers" and target is not None and options.target is None:
        target = _outlier_target(table, target)
    candidates = [j for j in used if j != target]
    if not candidates:
        raise source.error("There is no column but the labels. Is the --separator another?")
    features, categories = _features(table, candidates, keep | verbatim, verbatim)
    y = None
    spelling: dict[str, str] = {}
    if target is not None and task != "outliers":
        if options.target is None:
            columns.check_last_is_target(table, target, features)
        y, spelling = table_labels(table, target, task, target in verbatim)
        if task == "classification":
            table.notes += check_classes(y, refusal(table, target))
    schema = Schema(
        width=len(features),
        names=layout.names,
        target=target,
        numeric=[j for j in features if j not in categories],
        text=[*categories],
        categories=[*categories.values()],
        classes=sorted({*y}) if y is not None and y.dtype == object else [],
        spelling=spelling,
        missing=sorted(layout.missing),
        decimal=table.notation.decimal if table.notation.grouped else None,
    )
    return Dataset(source.name, _frame(features), y, schema, table.notes)


def _outlier_target(table: Table, last: int) -> int | None:
    """Outlier models need no labels, so a last column of fractions is one more feature."""
    if columns.holds_numbers(table, last) and (np.nan_to_num(table.numbers(last)) % 1).any():
        return None
    table.notes.append(
        f"Set {table.title(last)} aside as labels. --target none makes it a feature."
    )
    return last


def _features(
    table: Table, candidates: list[int], keep: set[int], verbatim: set[int]
) -> tuple[dict[int, Any], dict[int, list[str]]]:
    """The columns that can be learnt from, and the categories of those that are text."""
    features: dict[int, Any] = {}
    categories, empty = {}, []
    for j in candidates:
        numbers = None
        if j not in verbatim and columns.holds_numbers(table, j):
            cure = f"See also --ignore and {columns.option_for(table, '--categorical', j)}."
            if np.isnan(numbers := table.numbers(j, cure)).all():
                empty.append(table.title(j))
                continue
        if j not in keep and len(candidates) > 1:
            if numbers is None:
                why = columns.why_not_categories(table, j)
            else:
                why = columns.why_not_numbers(table, j, numbers)
            if why:
                cure = columns.option_for(table, "--keep", j)
                table.notes.append(f"Left out {table.title(j)}, which {why}. {cure} uses it.")
                continue
        if numbers is None:
            if j not in verbatim:
                columns.check_spelling(table, j)
            categories[j] = columns.categories_of(table, j)
        features[j] = _words(table, j) if numbers is None else numbers
    if empty:
        table.notes.append(f"Left out {listed(empty)}, with no values.")
    if not features:
        raise table.error(f"No column is left to learn from. {' '.join(table.notes)}")
    return features, categories


def _words(table: Table, column: int) -> pd.Categorical:
    distinct, codes = table.words(column)
    return pd.Categorical.from_codes(codes, distinct)


def _frame(features: dict[int, Any]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(features.values())), copy=False)


def _table_like(source: Source, schema: Schema, options: ReadOptions, numbers: bool) -> Dataset:
    known = schema if schema.names else schema.as_table([""] * schema.width)
    layout = _layout(source, options, known)
    try:
        places = known.match(layout.names)
    except InputError as error:
        raise source.error(str(error)) from None
    target = None if known.target is None else places.get(known.target)
    if options.target is not None:
        target = _chosen(source, layout, "--target", [options.target])[0]
    numeric = {places[j] for j in known.numeric}
    as_text = {*range(len(layout.names))} - numeric
    table = Table(source, layout, as_text, options.decimal, known.decimal)
    columns.check_no_total(table, places.values())
    if not (any(known.names) and layout.header) and (any(known.names) or layout.header):
        nameless = "the training file" if layout.header else "this file"
        table.notes.append(f"Matched the columns by their order, since {nameless} has no header.")
    features = {
        j: table.numbers(places[j]) if places[j] in numeric else _words(table, places[j])
        for j in known.features
    }
    y = None
    if target is not None:
        y = table.numbers(target) if numbers else np.asarray(_words(table, target), dtype=object)
    return Dataset(source.name, _frame(features), y, schema, table.notes)
