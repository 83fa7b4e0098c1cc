from mining.analyses.kind import Kind
from mining.analyses.utility.definition import UTILITY

KINDS: dict[str, Kind] = {
    kind.key: kind
    for kind in [
        UTILITY,
    ]
}
