"""What functions do with their arguments, by name. Any other transforms them all."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp

from lineage_emitters.flow import COUNTED, HASHED
from lineage_emitters.model import Transformation as Kind

_AGGREGATE = re.compile(
    r"\w+_?agg(?:regate)?|(?:try_|k|f|geo)?(?:sum|avg|mean)|min|max|count(?:_big|_?if|_star)?|any(?:_value|last)?"
    r"|arbitrary|first|last|list|median|mode|product|every|some|(?:bool|bit|logical)_(?:and|or|xor)|corr|entropy"
    r"|(?:stdd?ev|var|variance|covar)(?:_?(?:pop|samp|p))?|std|regr_\w+|skew(?:ness)?|kurtosis|histogram|mad"
    r"|(?:approx|percentile|quantile|reservoir|hll|uniq|topk|collect|stats)\w*|group_?(?:concat|array|uniqarray)"
    r"|(?:min|max)_by|arg_?(?:min|max)(?:_null)?|(?:sum|avg|min|max|any|count)(?:state|merge)|checksum_agg"
)
_NOT_AGGREGATE = {"aggregate", "list_aggregate", "array_aggregate", "collection"}
_COUNTS = re.compile(r"count(?:_big|_?if)?|approx_(?:count_)?distinct|uniq\w*|regr_count")
_HASHES = re.compile(
    r"md5\w*|sha\d*(?:_hex|_binary)?|crc32"
    r"|\w*hash(?:bytes|text|_agg|\d+\w*)?|farm_fingerprint|digest|hmac|crypt|(?:binary_)?checksum|mask(?:_\w+)?"
)
_SOURCELESS = re.compile(
    r"now|today|yesterday|\w*(?:uuid|timestamp|current_|random)\w*|nextval|currval|version|pi|rand|newid"
    r"|(?:make|to|date|epoch)_\w+|(?:get|sys)(?:utc)?date\w*|row_number|\w*rank|ntile|cume_dist|grouping\w*"
    r"|seq[1248]|s?user_s?name|error_\w+|monotonically_increasing_id|generate_\w+|range|numbers|generator"
)
# Their result has the form of an argument, or of an element of one, so a struct's fields stay apart.
_KEEP_FORM = re.compile(
    r"coalesce|nvl2?|if(?:null|f)?|isnull|iif|nullif|decode|lag|lead|(?:first|last|nth|any)_value|first|last|min|max"
    r"|(?:min|max)_by|arg_?(?:min|max)|greatest|least|(?:array|jsonb?)_?agg|list|collect_(?:list|set)|arbitrary"
    r"|explode(?:_outer)?|unnest|flatten|(?:array|list)_(?:sort|distinct|reverse|slice|value|concat|cat|construct)"
    r"|sort_array|(?:list_|array_?)?filter|to_jsonb?|to_variant|row_to_json|(?:safe_)?(?:offset|ordinal)|array"
)
_DATE_PART = re.compile(
    r"(?:iso_?)?(?:year|week|dow|doy)s?|quarters?|months?|days?|hours?|minutes?|(?:milli|micro|nano)?seconds?|date"
    r"|day_?of_?\w+|week_?\w+|epoch\w*|yy(?:yy)?|yrs?|qq|qtr|mm|mon|dy|dd|wk|ww|dw|hh|hrs?|mi|mins?|ss|secs?|ms|mcs|ns"
    r"|[yqmdwhns]",
    re.IGNORECASE,
)
_TAKES_DATE_PART = re.compile(
    r"(?:date|time|datetime|timestamp)_?(add|sub|diff(?:_big)?|part|name|trunc|bucket)|last_day"
    r"|get_format|normalize(?:_and_casefold)?"
)
# Those of them that take a bare word, whatever it is. In other engines, the word itself must tell.
_TAKE_WORDS = {
    **dict.fromkeys(("snowflake", "tsql"), r"(?:date|time|last)\w+"),
    **dict.fromkeys(("duckdb", "sqlite", "trino"), ""),
    "mysql": r"timestamp(?:add|diff)|get_format",
    "postgres": r"date(?:add|diff)",
    "redshift": r"date_?(?:add|diff|part)",
    "spark": r"\w+(?:add|diff)",
}
_STEERING = {
    **dict.fromkeys(("if", "iff", "iif", "nvl2", "choose", "elt"), (0,)),
    **dict.fromkeys(("nullif", "lag", "lead", "nth_value", "filter", "list_filter", "array_filter"), (1,)),
    **dict.fromkeys(("min_by", "max_by", "arg_min", "arg_max", "argmin", "argmax"), (1,)),
    "arrayfilter": (0,),
}
_OWN_SYNTAX = {
    "varmap": "map",
    "decodecase": "decode",
    "jsontable": "json_table",
    "xmltable": "xmltable",
    "openjson": "openjson",
}
KEYED_STRUCTS = re.compile(r"named_struct|jsonb?_build_object|object_construct(?:_keep_null)?|json_object")
STRUCTS = {"struct", "struct_pack", "row", "tuple"}
EXTRACTORS = re.compile(
    r"(?:struct|jsonb?)_extract\w*|get(?:_path|_json_object)?|json_(?:value|query)|(?:try_)?element_at|tupleelement"
)
MAPPERS = {"transform", "list_transform", "array_transform", "list_apply", "array_apply", "apply", "arraymap"}
EXPLODERS = re.compile(
    r"unnest|(?:pos)?explode(?:_outer)?|inline(?:_outer)?|arrayjoin|stack|json_tuple|generate_(?:series|subscripts)"
    r"|jsonb?_(?:each|array_elements|object_keys)(?:_text)?|(?:regexp_split|string)_to_table"
)


class Behaviour(NamedTuple):
    kind: Kind
    masks: int  # As in `flow.Origin`.
    keeps_form: bool
    is_sourceless: bool  # Given no column, it reads none behind our back.


@lru_cache(maxsize=2048)
def behaviour(name: str) -> Behaviour:
    aggregates = is_aggregate(name)
    return Behaviour(
        Kind.AGGREGATION if aggregates else Kind.TRANSFORMATION,
        COUNTED if _COUNTS.fullmatch(name) else HASHED if _HASHES.fullmatch(name) else 0,
        bool(_KEEP_FORM.fullmatch(name)),
        aggregates or any(each.fullmatch(name) for each in (_SOURCELESS, _KEEP_FORM, _HASHES, EXPLODERS)),
    )


def is_aggregate(name: str) -> bool:
    return name not in _NOT_AGGREGATE and bool(
        _AGGREGATE.fullmatch(name) or _AGGREGATE.fullmatch(name.removesuffix("if"))
    )


def name_of(call: exp.Expr) -> str:
    """A function's name in lower case; empty for what is no call."""
    if isinstance(call, exp.Dot):
        return name_of(call.expression)
    if isinstance(call, exp.Anonymous | exp.AnonymousAggFunc | exp.ParameterizedAgg):
        return call.name.lower()
    return _OWN_SYNTAX.get(call.key) or call.sql_name().lower() if isinstance(call, exp.Func) else ""


def arguments_of(call: exp.Expr) -> list[exp.Expr]:
    if isinstance(call, exp.Dot):
        return arguments_of(call.expression)
    if isinstance(call, exp.Anonymous | exp.AnonymousAggFunc | exp.ParameterizedAgg):
        return [*call.expressions, *(call.args.get("params") or [])]
    return list(call.iter_expressions())


def steering(name: str, count: int) -> Sequence[int]:
    """The positions of the arguments that choose among values, and give none themselves."""
    if name == "decode" and count > 2:
        return [0, *range(1, count - 1, 2)]
    if name == "multiif":
        return range(0, count - 1, 2)
    if name.endswith("if") and count > 1 and is_aggregate(name):  # ClickHouse's sumIf and its like.
        return [count - 1]
    return _STEERING.get(name, ())


def date_part(name: str, arguments: Sequence[exp.Expr], family: str) -> int | None:
    """The position of an argument such as the DAY in `dateadd(DAY, 1, d)`, which is no column."""
    if not (match := _TAKES_DATE_PART.fullmatch(name)):
        return None
    if len(arguments) < (3 if match[1] in ("add", "sub", "diff") else 2):
        return None
    position = 0
    if family == "bigquery" or name.startswith(("last_day", "normalize")):
        position = 2 if match[1] == "diff" else 1
    part = arguments[position]
    is_word = isinstance(part, exp.Column) and not part.table
    if name.startswith("normalize"):
        return position if is_word and part.name.upper() in ("NFC", "NFD", "NFKC", "NFKD") else None
    if family in _TAKE_WORDS:
        return position if is_word and re.fullmatch(_TAKE_WORDS[family], name) else None
    is_bare = is_word or isinstance(part, exp.Anonymous)
    return position if is_bare and _DATE_PART.fullmatch(part.name) else None
