"""Read a formula in R's syntax. It is only ever parsed: no part of it is run as code.

formulaic expands ``+``, ``:``, ``*`` and the like into terms. It sees stand-ins for the columns'
names and evaluates nothing. `Variable` works out the few functions that a term may hold.
"""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from formulaic import Formula as Terms
from formulaic.errors import FormulaicError

from cytoatlas.errors import InputError
from cytoatlas.genemodels.variables import FUNCTIONS, Variable

MAX_LENGTH = 2000
MAX_CROSSINGS = 8
DEFAULT_K = {"cr": 10, "gp": 400}

_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\xa0\n\r\t", "''\"\"    ")
_WORDS = re.compile(
    r"""(?P<text>'\w*'|"\w*")|`(?P<quoted>[^`]+)`|(?P<number>\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+)L?"""
    r"|(?P<name>[^\W\d][\w.]*)(?P<follows>\s*[(=])?|(?P<sign>[-+*/:^(),~ ])|."
)


@dataclass(frozen=True)
class Smooth:
    """One ``s(...)``."""

    variables: tuple[Variable, ...]
    kind: str
    k: int
    by: Variable | None

    @property
    def label(self) -> str:
        """What tables and messages call it."""
        return f"s({', '.join(variable.label for variable in self.variables)})"


@dataclass(frozen=True)
class Formula:
    """The parts of one linear predictor. The intercept is the term with no variables."""

    text: str
    terms: tuple[tuple[Variable, ...], ...]
    smooths: tuple[Smooth, ...]
    offsets: tuple[Variable, ...]

    @property
    def variables(self) -> list[Variable]:
        """All but the offsets."""
        found = [variable for term in self.terms for variable in term]
        for smooth in self.smooths:
            found += [*smooth.variables, *([smooth.by] if smooth.by else [])]
        return list(dict.fromkeys(found))

    @property
    def is_constant(self) -> bool:
        """Whether it is just an intercept."""
        return not self.variables

    def without_offsets(self) -> "Formula":
        """Return the same terms and smooths."""
        return replace(self, text=_cut_offsets(self.text), offsets=())


def _cut_offsets(text: str) -> str:
    plain = re.sub(r"`[^`]+`", lambda name: "_" * len(name[0]), text)
    if not (found := re.search(r"(\s*\+\s*)?(?<![\w.])offset\s*\(", plain)):
        return text or "1"
    end = found.end()
    while plain.count("(", found.start(), end) > plain.count(")", found.start(), end):
        end += 1
    return _cut_offsets(text[: found.start()] + text[end:].lstrip("" if found[1] else "+ "))


def columns_read(formulas: Iterable[Formula], *, offsets: bool = True) -> list[str]:
    """List the columns that some formulas use."""
    variables = [v for each in formulas for v in (*each.variables, *each.offsets * offsets)]
    return list(dict.fromkeys(name for variable in variables for name in variable.columns))


def quoted(column: str) -> str:
    """Write a column's name as a formula needs it."""
    return column if re.fullmatch(r"[^\W\d][\w.]*", column) else f"`{column}`"


@lru_cache(maxsize=64)
def parse_formula(text: str) -> Formula:
    """Parse the right-hand side of a formula. A leading ``~`` or ``gene ~`` is ignored."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"A formula may have {MAX_LENGTH:,} characters, not {len(text):,}.")
    text = text.translate(_QUOTES).strip()
    text = re.sub(r'^"(.*)"$', r"\1", text)
    text = re.sub(r"^[\w.]*\s*~", "", text).strip()
    text = "1" if text == "1.0" else text  # as a table of formulas may have been read
    try:
        return _parse(text)
    except InputError as error:
        raise InputError(f"The formula {text!r} cannot be used: {error}") from None
    except (FormulaicError, SyntaxError, ValueError, TypeError, RecursionError, OverflowError):
        raise InputError(
            f"The formula {text!r} is malformed. Check its brackets, commas and operators; an "
            "example is cell_type + s(pseudotime, k=10)."
        ) from None


def _parse(text: str) -> Formula:
    if not text:
        raise InputError("it is empty. Write 1 for a constant.")
    masked, names = _mask_names(text)
    terms, smooths, offsets = list[tuple[Variable, ...]](), list[Smooth](), list[Variable]()
    for term in Terms(masked):
        nodes = [ast.parse(factor.expr, mode="eval").body for factor in term.factors]
        calls = [node for node in nodes if _called(node) in ("s", "offset")]
        if str(term) == "1":
            terms.append(())
        elif not calls:
            terms.append(tuple(Variable.of(node, names) for node in nodes))
        elif len(nodes) > 1:
            raise InputError("s() and offset() cannot be in an interaction. Use s(x, by=group).")
        else:
            call = calls[0]
            assert isinstance(call, ast.Call)
            if _called(call) == "s":
                smooths.append(_smooth(call, names))
            elif len(call.args) == 1 and not call.keywords:
                offsets.append(Variable.of(call.args[0], names))
            else:
                raise InputError("offset() takes one value, as in offset(log(library)).")
    if not terms and not smooths:
        raise InputError("it leaves nothing to fit.")
    return Formula(text, tuple(terms), tuple(dict.fromkeys(smooths)), tuple(offsets))


def _mask_names(text: str) -> tuple[str, tuple[str, ...]]:
    """Replace columns by v0, v1 and so on, and refuse all that a formula has no use for."""
    names: dict[str, str] = {}

    def mask(word: re.Match[str]) -> str:
        name, follows = word["quoted"] or word["name"], (word["follows"] or "").strip()
        if follows == "(" and name not in ("s", "offset", *FUNCTIONS):
            raise InputError(
                f"{name}() is not allowed. A formula runs no code, and knows only s, offset, "
                f"{', '.join(FUNCTIONS)}."
            )
        if follows:
            return name.replace(".", "_") + follows
        if name:
            return names.setdefault(name, f"v{len(names)}")
        if not (kept := word["text"] or word["number"] or word["sign"]) or kept == "~":
            raise InputError(f"{word[0]!r} has no meaning here. Put unusual names in `backticks`.")
        return kept.replace("^", "**")

    masked = _WORDS.sub(mask, text)
    powers = re.findall(r"\*\s*\*\s*(\S[\d.e]*)", masked)
    crossings = masked.count("*") + masked.count("):(") + masked.count("/")
    if crossings > MAX_CROSSINGS or any(float(power) > 3 for power in powers):
        raise InputError(f"the limits are {MAX_CROSSINGS} crossings, and powers up to 3.")
    return masked, tuple(names)


def _called(node: ast.expr) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def _smooth(call: ast.Call, names: tuple[str, ...]) -> Smooth:
    variables = tuple(Variable.of(node, names) for node in call.args)
    options = {keyword.arg: keyword.value for keyword in call.keywords}
    if unknown := options.keys() - {"k", "bs", "by"}:
        raise InputError(f"s() takes k, bs and by, but not {min(map(str, unknown))}.")
    if not 1 <= len(set(variables)) == len(variables) <= 3:
        raise InputError("s() takes one, two or three different columns.")
    kind = "cr" if len(variables) == 1 else "gp"
    if "bs" in options:
        kind = getattr(options["bs"], "value", "")
    if kind not in DEFAULT_K or (kind == "cr" and len(variables) > 1):
        raise InputError("bs must be 'cr' (for one column) or 'gp' (for up to three).")
    k = getattr(options["k"], "value", None) if "k" in options else DEFAULT_K[kind]
    if not isinstance(k, int | float) or k != int(k) or k < len(variables) + 2:
        raise InputError(f"k must be a whole number of at least {len(variables) + 2}.")
    by = Variable.of(options["by"], names) if "by" in options else None
    return Smooth(variables, kind, int(k), by)
