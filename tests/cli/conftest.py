import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from qpsvm.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The one line of a failure."""
        assert self.status == 1
        (line,) = [line for line in self.err.splitlines() if not line.startswith("note: ")]
        assert line.startswith("error: ")
        return line


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        with pytest.raises(SystemExit) as exit:
            main([*line.split(), *map(str, more)])
        return Outcome(exit.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def plants(tmp_path):
    """plants.csv: unequal scales, a gap, a column of text, row numbers and three classes."""
    rng = np.random.default_rng(0)
    kind = np.arange(90) % 3
    frame = pd.DataFrame(
        {
            "height": np.round(1000 + 300 * (kind + 0.5 * rng.normal(size=90)), 1),
            "width": np.round(0.01 * ((kind == 1) + 0.5 * rng.normal(size=90)), 5),
            "soil": rng.choice(["clay", "sand"], 90),
            "kind": np.array(["fern", "moss", "reed"])[kind],
        }
    )
    frame.loc[5, "height"] = np.nan
    frame.to_csv(tmp_path / "plants.csv")
    return frame


@pytest.fixture
def prepared(plants):
    """The features of `plants`, prepared without the package."""
    numbers = plants[["height", "width"]]
    numbers = numbers.fillna(numbers.mean())
    scaled = (numbers - numbers.mean()) / numbers.std(ddof=0)
    return np.hstack([scaled, pd.get_dummies(plants["soil"])]).astype(float)
