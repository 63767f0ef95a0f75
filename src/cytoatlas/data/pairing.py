"""Pair two lists of genes in steps. Each step sees only what the earlier ones left."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from cytoatlas.data.aliases import Aliases, as_id, date_prone_symbol, symbols_behind_date

Keys = Mapping[str, Collection[str]]  # for each gene, what it is known by in one step

_ID_STARTS = ("ENS", *"123456789")


class Pairing:
    """The state of a match.

    Attributes
    ----------
    ours
        Our genes that have no partner yet.
    doubtful
        Our genes that had several possible partners, or a rival for their only one.
    """

    def __init__(
        self,
        ours: Sequence[str],
        theirs: Sequence[str],
        our_ids: Keys | None = None,
        their_ids: Keys | None = None,
        aliases: Aliases | None = None,
    ) -> None:
        self.ours, self._all_theirs = list(ours), theirs
        self._our_ids, self._their_ids, self._aliases = our_ids or {}, their_ids or {}, aliases
        self.pairs: dict[str, str] = {}
        self.renamed: dict[str, str] = {}
        self.doubtful: set[str] = set()

    def in_all_steps(self) -> "Pairing":
        """Pair by what is most certain first."""
        for step in (self.by_id, self.by_symbol, self.by_alias, self.by_date, self.by_r_name):
            step()
        return self

    def by_id(self) -> None:
        """Pair genes that share an id. Among several, the one with the same symbol is taken."""
        self._our_ids = self._with_named_ids(self.ours, self._our_ids)
        if self._our_ids or self._aliases:
            self._their_ids = self._with_named_ids(self._all_theirs, self._their_ids)
        if not (self._our_ids and self._their_ids):
            return
        ours, theirs = self._our_ids, self._their_ids
        same = [gene for gene in ours if not set(ours[gene]).isdisjoint(theirs.get(gene, ()))]
        self._accept({gene: gene for gene in same}, "id")
        self._pair(
            {gene: ours[gene] for gene in self.ours if gene in ours},
            {gene: theirs[gene] for gene in self._theirs() if gene in theirs},
            "id",
        )

    def by_symbol(self) -> None:
        """Pair equal symbols, and then those that differ only in letter case."""
        exact = set(self.ours).intersection(self._theirs())
        self._accept({gene: gene for gene in exact if not self._differ(gene, gene)}, "symbol")
        if ours := {gene: (gene.casefold(),) for gene in self.ours}:
            wanted = {keys[0] for keys in ours.values()}
            theirs = {g: (key,) for g in self._theirs() if (key := g.casefold()) in wanted}
            self._pair(ours, theirs, "symbol")

    def by_alias(self) -> None:
        """Pair names of one gene. An id or today's symbol goes before a synonym."""
        if not (aliases := self._aliases) or not self.ours:
            return
        ours = {gene: _certain(gene, self._our_ids, aliases) for gene in self.ours}
        sought = {key for gene, keys in ours.items() for key in keys or aliases.with_synonym(gene)}
        names, ids = aliases.names_of(sought), self._their_ids
        theirs = {
            gene: _certain(gene, ids, aliases)
            for gene in self._theirs()
            if gene.casefold() in names or (gene in ids and not sought.isdisjoint(ids[gene]))
        }
        self._pair(ours, theirs, "alias", only_one_key=True)
        ours = _with_synonyms({gene: ours[gene] for gene in self.ours}, aliases)
        theirs = _with_synonyms({g: theirs[g] for g in self._theirs() if g in theirs}, aliases)
        self._pair(ours, theirs, "alias", only_one_key=True)
        taken = {gene.casefold() for gene in self.pairs.values()}
        for gene in self.ours:  # its gene is there, but went to another of our names
            keys = ours[gene] or aliases.with_synonym(gene)
            if any(aliases.symbol_of[key].casefold() in taken for key in keys):
                self.doubtful.add(gene)

    def by_date(self) -> None:
        """Pair a symbol such as Sept2 with the date that a spreadsheet made of it."""
        symbols = {gene: keys for gene in self.ours if (keys := date_prone_symbol(gene))}
        dates = {gene: keys for gene in self.ours if (keys := symbols_behind_date(gene))}
        for ours, read in ((symbols, symbols_behind_date), (dates, date_prone_symbol)):
            if ours:
                theirs = {gene: keys for gene in self._theirs() if (keys := read(gene))}
                self._pair(ours, theirs, "date", only_one_key=True)

    def by_r_name(self) -> None:
        """Pair a symbol or an id with what R's ``make.names`` made of it, as X2310022B05Rik."""
        names = {gene: (gene, *self._our_ids.get(gene, ())) for gene in self.ours}
        ours = {gene: {_r_name(name) for name in own} - set(own) for gene, own in names.items()}
        if any(ours.values()):
            self._pair(ours, {gene: (gene,) for gene in self._theirs()}, "R")

    def _theirs(self) -> Sequence[str]:
        taken = set(self.pairs.values())
        return [g for g in self._all_theirs if g not in taken] if taken else self._all_theirs

    def _pair(self, ours: Keys, theirs: Keys, way: str, *, only_one_key: bool = False) -> None:
        """Pair genes that share a key with each other alone.

        With `only_one_key`, keys are the genes that a name may stand for, so two are a doubt.
        """
        wanted = {key for keys in ours.values() for key in keys}
        holders = defaultdict(list)
        for gene, keys in theirs.items():
            for key in keys:
                if key in wanted:
                    holders[key].append(gene)
        options: dict[str, set[str]] = {}
        suitors = defaultdict(list)
        for gene, keys in ours.items():
            options[gene] = {other for key in keys for other in holders.get(key, ())}
            if way == "symbol":
                options[gene] = {other for other in options[gene] if not self._differ(gene, other)}
            for other in options[gene]:
                suitors[other].append(gene)
        pairs = {}
        for other, (gene, *rivals) in suitors.items():
            vague = only_one_key and max(len(ours[gene]), len(theirs[other])) > 1
            if rivals or vague or len(options[gene]) > 1:
                self.doubtful.update([gene, *rivals])
            else:
                pairs[gene] = other
        self._accept(dict(sorted(pairs.items())), way)

    def _accept(self, pairs: dict[str, str], way: str) -> None:
        self.pairs |= pairs
        if way != "symbol":
            self.renamed |= {a: way for a, b in pairs.items() if a.casefold() != b.casefold()}
        self.ours = [gene for gene in self.ours if gene not in pairs]

    def _differ(self, ours: str, theirs: str) -> bool:
        """Tell whether the ids show that a symbol has passed from one gene to another."""
        if not self._aliases or ours not in self._our_ids or theirs not in self._their_ids:
            return False
        first = _known(self._our_ids[ours], self._aliases)
        second = _known(self._their_ids[theirs], self._aliases)
        return bool(first and second) and first.isdisjoint(second)

    def _with_named_ids(self, genes: Sequence[str], given: Keys) -> Keys:
        """Add names that are ids themselves, and the Entrez id that goes with an Ensembl id."""
        named = (gene for gene in genes if gene.startswith(_ID_STARTS))
        ids = {gene: [key for key in keys if key != "0"] for gene, keys in given.items()}
        for gene in named:
            if key := as_id(gene):
                ids.setdefault(gene, []).append(key)
        if self._aliases:
            for keys in ids.values():
                if (
                    not any(map(str.isdigit, keys))
                    and len(same := _known(keys, self._aliases)) == 1
                ):
                    keys.extend(same)
        return {gene: ids[gene] for gene in genes if ids.get(gene)} if ids else {}


def _r_name(name: str) -> str:
    return "X" * name[:1].isdigit() + re.sub(r"[^\w.]", ".", name)


def _known(ids: Collection[str], aliases: Aliases) -> set[str]:
    return {gene for key in ids for gene in aliases.with_id(key)}


def _certain(gene: str, ids: Keys, aliases: Aliases) -> Collection[str]:
    return (gene in ids and _known(ids[gene], aliases)) or aliases.with_symbol(gene)


def _with_synonyms(certain: Keys, aliases: Aliases) -> dict[str, Collection[str]]:
    """Look up the names that are not today's symbols, unless a certain name has that gene."""
    claimed = {key for keys in certain.values() for key in keys}
    found = {gene: keys or aliases.with_synonym(gene) for gene, keys in certain.items()}
    return {
        gene: keys if certain[gene] or not claimed.issuperset(keys) else ()
        for gene, keys in found.items()
    }
