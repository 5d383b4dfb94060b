"""A Parquet file, or a directory of them."""

from pathlib import Path

import pandas as pd
import pyarrow.dataset

from orchestrator.data.read.limits import check_size
from orchestrator.errors import InputError


def read_parquet(path: Path) -> pd.DataFrame:
    """Return the table at `path`. A named index, and a directory's partition keys, are columns."""
    try:
        dataset = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
        check_size(dataset.count_rows(), len(dataset.schema))
        frame = pd.DataFrame(dataset.to_table().to_pandas(), copy=False)
    except InputError, MemoryError:
        raise
    except Exception as error:  # damaged pandas metadata raises errors of any type
        raise InputError(f"This is not a Parquet file that can be opened ({error}).") from error
    # Index columns come last, so that the positions of the others do not depend on them.
    for name in frame.index.names:
        if name is not None and name not in frame:
            frame[str(name)] = frame.index.get_level_values(str(name))
    return frame
