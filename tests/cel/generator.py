"""Random expressions over the subject, mostly well typed, that pin down the value they compute."""

import random
import re

from setonce._cel.budget import Budget
from setonce._cel.errors import CompileError, EvaluationError
from setonce._cel.syntax.literals import string_literal
from tests.cel.subject import NEW, OLD, compile_probe

# For each type, its leaves and then its compound forms, in which `$name` is another expression.
# `@` stands for `self` or `oldSelf`, and `x` is bound by the macro around it.
GRAMMAR = {
    "int": (
        "0 | 1 | -2 | 3 | 9223372036854775807 | @.i | @.zero | @.a__dash__b | @.object.x",
        """($int + $int) | ($int - $int) | ($int * $int) | ($int / $int) | ($int % $int) | -($int)
        | size($string) | $ints.size() | size($map) | int($double) | int($uint) | int($string)
        | $ints[$int] | $ints.sum() | $ints.max() | $ints.indexOf($int) | $maybe.orValue($int)
        | $string.indexOf($string) | $string.lastIndexOf($string, $int) | $maybe.value()
        | $time.getHours($zone) | $time.getDayOfYear($zone) | $span.getMinutes() | int($time)
        | $quantity.compareTo($quantity) | $quantity.asInteger() | $items[$int].v
        | ($bool ? $int : $int) | $dyn | $version.compareTo($version) | $ip.family()""",
    ),
    "uint": ("0u | 7u | 18446744073709551615u", "($uint + $uint) | ($uint - $uint) | uint($int)"),
    "double": (
        "0.0 | -1.5 | 0.1 | 1e21 | 2.5e-7 | @.n",
        """($double + $double) | ($double * $double) | ($double / $double) | double($int)
        | double($string) | $quantity.asApproximateFloat()""",
    ),
    "string": (
        "'' | 'a' | 'l' | '12' | ' a,B ' | 'é' | @.s | @.empty | @.choice | @.map.a | @.lost",
        """($string + $string) | $string.trim() | $string.upperAscii() | $string.charAt($int)
        | $string.substring($int) | $string.substring($int, $int) | $strings[$int] | $map[$string]
        | $string.replace($string, $string) | $string.replace($string, $string, $int)
        | $strings.join($string) | $strings.min() | string($int) | string($double) | string($span)
        | string($time) | string($dyn) | string($ip) | string(bytes($string)) | $items[$int].k
        | strings.quote($string) | $string.find($pattern) | ($bool ? $string : $string)
        | '%s %d'.format([$strings, $int]) | '%.2f %e'.format([$double, $double])
        | $map[?$string].orValue($string) | $url.getHost() | $url.getEscapedPath()
        | $url.getPort() | $url.getHostname() | $url.getScheme()""",
    ),
    "bool": (
        "true | false | @.b | has(@.lost) | has(@.nothing) | has(@.gone.x) | has(@.map.a)",
        """!($bool) | ($bool && $bool) | ($bool || $bool) | ($bool || $bool && $bool)
        | ($int < $int) | ($int >= $double) | ($uint > $int) | ($string <= $string)
        | ($string == $string) | ($ints == $ints) | ($strings != $strings) | ($items == $items)
        | ($map == $map) | ($dyn == $dyn) | ($dyn != $dyn) | ($dyn < $dyn) | ($maybe == $maybe)
        | ($time < $time) | ($span == $span) | ($quantity == $quantity) | ($url == $url)
        | ($int in $ints) | ($string in $strings) | ($string in $map) | ($dyn in $dyn)
        | $string.contains($string) | $string.startsWith($string) | $string.matches($pattern)
        | $ints.all(x, x < $int) | $ints.exists(x, $int / x == 1) | $ints.all(i, x, x > i || $bool)
        | $strings.exists_one(x, x == $string) | $items.exists(x, x in $items) | $maybe.hasValue()
        | $map.all(k, x, x != $string) | $strings.isSorted() | sets.contains($ints, $ints)
        | sets.equivalent($strings, $strings) | sets.intersects($ints, $ints)
        | $quantity.isInteger() | isURL($address) | isQuantity($amount) | $ip.isGlobalUnicast()
        | cidr('10.0.0.0/8').containsIP($ip) | format.dns1123Label().validate($string).hasValue()
        | (type($dyn) == type($dyn))""",
    ),
    "ints": (
        "[] | [2, 1] | @.ints | @.intSet | @.grid[1]",
        """[$int, $int] | [?$maybe, $int] | ($ints + $ints) | $ints.filter(x, x != $int)
        | $ints.map(x, x + $int) | $strings.map(x, $bool, size(x)) | $items.map(x, x.v)
        | $ints.transformList(i, x, i * x) | ($bool ? $ints : $ints)""",
    ),
    "strings": (
        "['a', 'b'] | @.words | @.set | @.none",
        """[$string] | ($strings + $strings) | $string.split($string) | $string.findAll($pattern)
        | $string.split($string, $int) | $strings.map(x, x + $string)
        | $strings.filter(x, $bool)""",
    ),
    "items": ("@.keyed | @.edited | @.items", "($items + $items) | $items.filter(x, x.v > $int)"),
    "map": (
        "{} | {'a': '1'} | @.map",
        "{$string: $string} | $map.transformMap(k, x, x + $string) | {?'a': $map[?$string]}",
    ),
    "maybe": (
        "optional.none() | @.?i | @.?gone.?x | @.?object.x",
        """optional.of($int) | optional.ofNonZeroValue($int) | $ints[?$int] | $maybe.or($maybe)
        | $maybe.optMap(x, x + $int) | $maybe.optFlatMap(x, $ints[?x]) | $ints.last()""",
    ),
    "dyn": (
        "@.port | @.bound | dyn(null) | dyn(@.object)",
        "dyn($int) | dyn($string) | dyn($double) | dyn($ints) | dyn($map) | ($dyn + $dyn)",
    ),
    "span": (
        "@.span | duration('-1.5s') | duration('2000000h')",
        "($time - $time) | ($span + $span)",
    ),
    "time": ("@.time | @.date | timestamp('0001-01-01T00:00:00.5Z')", "($time + $span)"),
    "zone": ("'UTC' | 'America/New_York' | 'Australia/Lord_Howe' | '+05:30' | '-11:00'", ""),
    "pattern": ("'l+' | '^.' | 'a*' | '(?i)b' | '\\\\b' | '[^a-z]'", ""),
    "amount": ("'1Gi' | '1024Mi' | '1.5' | '1500m' | '0' | '-2k' | '1e3' | '8Ei' | '1x'", ""),
    "quantity": ("quantity($amount)", "$quantity.add($quantity) | $quantity.sub($int)"),
    "version": ("semver('1.0.0') | semver('1.0.0-rc.1') | semver('v1.10', true)", ""),
    "ip": ("ip('10.1.2.3') | ip('fe80::1') | ip('2001:db8:0:0:1::')", ""),
    "piece": ("'/' | 'a' | ':8' | '@' | '?q' | '#' | '%2F' | '%' | ' ' | '[::1]' | 'é' | ''", ""),
    "address": ("'http://' + $piece + $piece + $piece | '/' + $piece + $piece | 'x:' + $piece", ""),
    "url": ("url($address)", ""),
}
FORMS = {
    name: [[form for form in re.split(r"\s+\|\s+", forms) if form] for forms in pair]
    for name, pair in GRAMMAR.items()
}
PRINTABLE = ["int", "double", "string", "bool", "bool", "ints", "strings", "map", "span", "time"]


def expression(rng, kind, depth):
    if rng.random() < 0.01:
        kind = rng.choice(PRINTABLE)
    leaves, compounds = FORMS[kind]
    form = rng.choice(compounds if compounds and depth > 0 else leaves)
    form = re.sub(r"@(?=\.)", lambda _: rng.choice(["self", "oldSelf"]), form)
    return re.sub(r"\$(\w+)", lambda m: expression(rng, m[1], depth - rng.randint(1, 2)), form)


def generate(seed, count):
    """Probes that are true if the server computes the same value as the model."""
    rng = random.Random(seed)
    return [pinned(expression(rng, rng.choice(PRINTABLE), rng.randint(1, 4))) for _ in range(count)]


def pinned(source):
    printed = f"'%s'.format([{source}])"
    try:
        value = compile_probe(printed, result="string").evaluate(NEW, OLD, Budget())
    except (CompileError, EvaluationError):
        value = ""
    return f"{printed} == {string_literal(value)}"
