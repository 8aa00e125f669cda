"""What the GPU builder saw: the stored format, and whether it is still current."""

from cuda_core_docs.records.format import CellRecord, Machine, Record, Use, Verdict
from cuda_core_docs.records.freshness import State, fingerprint, get_state
from cuda_core_docs.records.store import RecordError, read_record, record_path

__all__ = [
    "CellRecord",
    "Machine",
    "Record",
    "RecordError",
    "State",
    "Use",
    "Verdict",
    "fingerprint",
    "get_state",
    "read_record",
    "record_path",
]
