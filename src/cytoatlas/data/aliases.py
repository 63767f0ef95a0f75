"""Other names of genes: ids, former symbols, and the dates that spreadsheets make of some."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

_ID = re.compile(r"(ENS[A-Z]*G\d{6,})(?:\.\d+)?|0*([1-9]\d*)(?:\.0*)?", re.ASCII)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(
    r"(?P<day>\d\d?)(?:[-/ ]|\. ?)(?P<month>[a-z]{3})(?:-\d\d|-\d{4})?"
    r"|(?P<month_first>[a-z]{3})-(?P<number>\d\d)"
    r"|(?P<year>\d{4})-(?P<mm>0[1-9]|1[0-2])-(?P<dd>\d\d)(?:[ t]00:00:00)?"
)
_SLASHED = re.compile(r"(\d\d?)[/.](\d\d?)[/.](?:\d\d){1,2}")
# Symbols that turn into dates, and the names that they were given for that reason.
_DATE_PRONE = re.compile(r"(sept?|septin|marchf?|marc|mtarc|dec|oct|nov|apr|feb)(\d\d?)")
_SAME_FAMILY = {"sept": "sep", "septin": "sep", "marchf": "march", "mtarc": "marc"}


@dataclass(frozen=True, eq=False, repr=False)
class Aliases:
    """What each gene is or was called, with one entry per gene in each attribute.

    Attributes
    ----------
    synonyms, ensembl
        Several are joined by "|".
    """

    entrez: Sequence[str]
    symbols: Sequence[str]
    synonyms: Sequence[str]
    ensembl: Sequence[str]

    def __len__(self) -> int:
        return len(self.entrez)

    def __repr__(self) -> str:
        return f"<Aliases of {len(self):,} genes>"

    def with_id(self, gene_id: str) -> Sequence[str]:
        """Return the Entrez ids of the genes that have this Entrez or Ensembl id."""
        if gene_id in self.symbol_of:
            return (gene_id,)
        return () if gene_id.isdigit() else self._by_ensembl.get(gene_id.casefold(), ())

    def with_symbol(self, symbol: str) -> Sequence[str]:
        """Return the Entrez ids of the genes that are called so today, in any letter case."""
        found = self._by_symbol.get(symbol.casefold(), ())
        if len(found) > 1:
            return [gene for gene in found if self.symbol_of[gene] == symbol] or found
        return found

    def with_synonym(self, name: str) -> Sequence[str]:
        """Return the Entrez ids of the genes that have also been called so."""
        return self._by_synonym.get(name.casefold(), ())

    def names_of(self, genes: Collection[str]) -> set[str]:
        """Return all that the genes with these Entrez ids go by, ids included, in lower case."""
        columns = self.entrez, self.symbols, self.synonyms, self.ensembl
        texts = [column[self._rows[gene]] for gene in genes for column in columns]
        return set("|".join(texts).casefold().split("|"))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {gene: row for row, gene in enumerate(self.entrez)}

    @cached_property
    def symbol_of(self) -> dict[str, str]:
        """Today's symbol for each Entrez id."""
        return dict(zip(self.entrez, self.symbols, strict=True))

    @cached_property
    def _by_symbol(self) -> dict[str, tuple[str, ...]]:
        return self._index(self.symbols)

    @cached_property
    def _by_synonym(self) -> dict[str, tuple[str, ...]]:
        return self._index(self.synonyms)

    @cached_property
    def _by_ensembl(self) -> dict[str, tuple[str, ...]]:
        return self._index(self.ensembl)

    def _index(self, column: Sequence[str]) -> dict[str, tuple[str, ...]]:
        index: dict[str, tuple[str, ...]] = {}
        for gene, names in zip(self.entrez, column, strict=True):
            for name in names.casefold().split("|") if names else ():
                index[name] = (*index[name], gene) if name in index else (gene,)
        return index


def as_id(text: str) -> str | None:
    """Return an Entrez id as digits, or an Ensembl gene id without its version. 0 is no id."""
    found = _ID.fullmatch(text)
    return found and (found[1] or found[2])


def date_prone_symbol(name: str) -> set[str]:
    """Return one spelling for Sept2 and Septin2, and the like. Other symbols give nothing."""
    found = _DATE_PRONE.fullmatch(name.casefold())
    return {f"{_SAME_FAMILY.get(found[1], found[1])}{int(found[2])}"} if found else set()


def symbols_behind_date(name: str) -> set[str]:
    """Return what a spreadsheet may have turned into this date, as `date_prone_symbol` spells it.

    >>> symbols_behind_date("2-Sep"), sorted(symbols_behind_date("2021-03-01"))
    ({'sep2'}, ['marc1', 'march1'])
    """
    if slashed := _SLASHED.fullmatch(name):  # the month may come first or second
        orders = (slashed[1], slashed[2]), (slashed[2], slashed[1])
        days = (f"{day}-{_MONTHS[int(month) - 1]}" for month, day in orders if int(month) in (3, 9))
        return {symbol for day in days for symbol in symbols_behind_date(day)}
    if not (date := _DATE.fullmatch(name.casefold())):
        return set()
    month = date["month"] or date["month_first"] or _MONTHS[int(date["mm"]) - 1]
    numbers = {int(date["day"] or date["number"] or date["dd"])}
    if date["dd"] == "01" and 2001 <= int(date["year"]) <= 2015:  # some locales read it as a year
        numbers.add(int(date["year"]) - 2000)
    if month == "mar":
        return {f"march{n}" for n in numbers} | {f"marc{n}" for n in numbers if n <= 2}
    return {f"{month}{n}" for n in numbers if month in _MONTHS}
