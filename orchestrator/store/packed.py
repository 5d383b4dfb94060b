"""The bulky parts of an outcome as the ledger holds them. Workers pack, so the driver need not."""

import json
from dataclasses import replace

from orchestrator.files.archive import pack, unpack
from orchestrator.records.jobs import Outcome, Packed
from trainers.fitted.base import Fitted
from trainers.fitted.stored import from_arrays


def packed(outcome: Outcome) -> Outcome:
    if outcome.fitted is None:
        return outcome
    parts = Packed(json.dumps(outcome.record), as_bytes(outcome.fitted))
    log = outcome.record.get("log")  # the only part that the driver needs at once
    return replace(outcome, fitted=None, record={"log": log} if log else {}, packed=parts)


def as_bytes(fitted: Fitted) -> bytes:
    return pack(fitted.to_arrays())


def unpacked(arrays: bytes) -> Fitted:
    return from_arrays(unpack(arrays))
