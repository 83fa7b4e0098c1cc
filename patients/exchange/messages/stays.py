"""Assembles encounters from what stands: their dates, their diagnoses, and stays that are really one."""

from dataclasses import dataclass, field

from patients.exchange.messages.message import STAY
from patients.exchange.messages.versions import Said
from patients.records.dates import EXACT
from patients.records.encounters import ARRIVED_AT, DISCHARGE_STATUS, DISCHARGED_AT, ONSET_AT
from patients.records.entries import ADMISSION, DEATH, HEART_ATTACK, VISIT
from patients.records.times import Instant, instant_of

LONGEST_DELAY_DAYS = 14  # A heart attack that began earlier is history at the admission that notes it.
WAIT_FOR_A_BED_MINUTES = 6 * 60
_ENDS = (DISCHARGED_AT, DISCHARGE_STATUS)


@dataclass
class _Stay:
    header: Said
    values: dict[str, Said]
    keys: list[str]
    diagnoses: set[str] = field(default_factory=set)

    def instant(self, variable: str) -> Instant | None:
        return instant_of(self.values[variable].entry) if variable in self.values else None

    @property
    def begun(self) -> Instant:
        return self.instant(ARRIVED_AT) or Instant(self.header.entry.day or 0)


def with_encounters(by_key: dict[str, list[Said]]) -> list[Said]:
    """The entries that stand, without removals. Those of an admission share its label and its date."""
    stays, loose, exported = [], [], {}
    for key, held in by_key.items():
        standing = [said for said in held if not said.entry.is_removal]
        loose += [said for said in standing if said.entry.encounter != STAY]
        values = {said.entry.variable: said for said in standing if said.entry.encounter == STAY}
        if not (header := values.pop(VISIT, None)):
            continue
        if header.statement.is_exported:
            exported[key] = _with(header, encounter=key)
        elif header.entry.text == ADMISSION:
            stay = _Stay(header, values, [key], set(header.statement.diagnoses))
            if start := stay.instant(ARRIVED_AT):
                stay.header = _with(header, basis=EXACT, day=start.day)
            elif header.entry.day is None and (end := stay.instant(DISCHARGED_AT)):
                stay.header = _with(header, basis=EXACT, day=end.day)
            if stay.header.entry.day is not None:
                stays.append(stay)
        elif header.entry.day is not None:  # A day's clinic visits are one, and have no number.
            loose.append(_with(header, encounter="", source_id=""))
    stays = _joined(stays)
    result = list(exported.values())
    for said in loose:
        within = said.statement.within
        if by_key.get(within) == [] and said.statement.key.startswith(f"{within}/"):
            continue  # The diagnoses of a visit go when it is cancelled.
        if within in exported:
            result.append(_with(said, encounter=within))
        elif not (said.statement.in_stay and any(_takes(stay, said) for stay in stays)):
            result.append(said)
    died = next((s.entry.day for s in loose if s.entry.variable == DEATH and s.entry.basis == EXACT), None)
    for stay in stays:
        _settle_times(stay, died)
        basis, day = stay.header.entry.when
        members = [stay.header, *stay.values.values()]
        result += [_with(said, basis=basis, day=day, encounter=stay.keys[-1]) for said in members]
    return result


def _with(said: Said, **changes: object) -> Said:
    return said._replace(entry=said.entry._replace(**changes))  # type: ignore[arg-type]


def _joined(stays: list[_Stay]) -> list[_Stay]:
    """Stays that overlap are one admission, as are an emergency visit and the stay that follows it."""
    joined: list[_Stay] = []
    for stay in sorted(stays, key=lambda stay: (stay.begun.day, stay.begun.clock, stay.keys)):
        if not (joined and _leads_into(joined[-1], stay)):
            joined.append(stay)
            continue
        first = joined[-1]
        left, left_later = first.instant(DISCHARGED_AT), stay.instant(DISCHARGED_AT)
        is_inside = left and left_later and left.is_after(left_later)
        ends = {key: said for key, said in (first if is_inside else stay).values.items() if key in _ENDS}
        first.values = {k: said for k, said in (stay.values | first.values).items() if k not in _ENDS} | ends
        first.diagnoses |= stay.diagnoses
        if first.header.statement.is_emergency and not is_inside:
            first.header = _with(stay.header, basis=first.header.entry.basis, day=first.header.entry.day)
            first.keys = first.keys + stay.keys
        else:
            first.keys = stay.keys + first.keys
    return joined


def _leads_into(first: _Stay, second: _Stay) -> bool:
    left, came = first.instant(DISCHARGED_AT), second.begun
    if left and left.is_after(came):
        return True
    if not first.header.statement.is_emergency or second.header.statement.is_emergency:
        return False
    return not came.is_after(left, WAIT_FOR_A_BED_MINUTES) if left else came.day - first.begun.day <= 1


def _takes(stay: _Stay, said: Said) -> bool:
    """Moves a heart attack into the admission that it names, if its date fits."""
    statement = said.statement
    if statement.within not in stay.keys and statement.key not in stay.diagnoses:
        return False
    onset, left = statement.in_stay[0].day, stay.instant(DISCHARGED_AT)
    if onset is not None and (onset < stay.begun.day - LONGEST_DELAY_DAYS or (left and onset > left.day)):
        return False
    if onset is not None and onset > stay.begun.day + 1:  # It began on the ward, and keeps its own date.
        return False
    for entry in statement.in_stay:
        known = stay.values.get(entry.variable)
        if known is None or (entry.variable == HEART_ATTACK and known.entry.text == "unspecified"):
            stay.values[entry.variable] = Said(entry, statement)
    return True


def _settle_times(stay: _Stay, died: int | None) -> None:
    # Many systems give the time of the diagnosis as its onset.
    onset = stay.instant(ONSET_AT)
    if onset and not stay.begun.is_after(onset):
        del stay.values[ONSET_AT]
    # A stay that ended in death is often closed the next morning.
    left = stay.instant(DISCHARGED_AT)
    if left and died is not None and stay.begun.day <= died < left.day:
        stay.values[DISCHARGED_AT] = _with(stay.values[DISCHARGED_AT], text=Instant(died).iso)
