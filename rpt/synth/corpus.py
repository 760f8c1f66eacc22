"""What the pictures say: words, numbers and codes in seven writing systems."""

from __future__ import annotations

import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from rpt_runtime.errors import InputError

SYSTEM_WORDS = Path("/usr/share/dict/words")


def _span(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


def _everyday(codec: str, first: int, last: int, step: int) -> str:
    """Sample rows of a national character set: its first rows hold the everyday characters."""
    codes = [bytes([row, cell]) for row in range(first, last) for cell in range(0xA1, 0xFF)]
    return b"".join(codes[::step]).decode(codec)


ALPHABETS = {
    "latin": string.ascii_letters + string.digits,
    "cyrillic": _span(0x410, 0x44F),
    "arabic": _span(0x627, 0x63A) + _span(0x641, 0x64A),
    "devanagari": _span(0x915, 0x928) + _span(0x92A, 0x930) + _span(0x935, 0x939),
    "chinese": _everyday("gb2312", 0xB0, 0xD7, 7),
    "japanese": _span(0x3042, 0x308D) * 2
    + _span(0x30A2, 0x30ED)
    + _everyday("euc_jp", 176, 207, 13),
    "korean": _everyday("euc_kr", 0xB0, 0xC9, 7),
}
SCRIPT_SHARES = {
    "latin": 75, "chinese": 10, "japanese": 3, "korean": 2,
    "cyrillic": 4, "arabic": 3, "devanagari": 3,
}  # fmt: skip
CJK = ("chinese", "japanese", "korean")
SHAPED = ("arabic", "devanagari")
_VOWEL_SIGNS = "\u093e\u093f\u0940\u0941\u0942\u0947\u0948\u094b\u0902"
_CYRILLIC_VOWELS = "\u0430\u0435\u0438\u043e\u0443\u044b\u044f\u043e\u0430\u0435"
_CJK_STOPS = "\uff0c\u3002\u3001"
_ACCENTS = {"a": "àáâäãå", "e": "éèêë", "i": "íî", "o": "óöôø", "u": "úü", "c": "çč", "n": "ñ"}
REPERTOIRE = frozenset(
    "".join([*ALPHABETS.values(), *_ACCENTS.values(), *map(str.upper, _ACCENTS.values())])
    + string.punctuation + _VOWEL_SIGNS + _CJK_STOPS + "€£¥"
)  # fmt: skip

_COMMON = """the of and to a in is for on the of and to a I it as at be by or an we if no up so do
my us all are was not you can has new one our out per how may see use get off top who with that
this from have will your more each than only also when been into free open sale home name date
page time item shop cafe park road exit stop city food best help file view next total price order
phone hotel about which their there other first street number amount search market account"""
BUILT_IN_WORDS = _COMMON.split()
_SIGNS = "-&/:|+=-:$%#&"
_ADDRESSES = (
    "www.{}.com", "www.{}{}.co.uk", "{}.org", "{4}{5}.com", "{}@{}.net", "{}.{}@{}.com", "@{}",
    "https://{}.io/{}", "http://www.{}.com/{}", "{}.pdf", "{}_{}.txt", "{}/{}/{}",
    "{4}{5}", "{4}{5}{6}", "{0}{5}{6}{7}", "{0}::{5}{6}", "{}_{}_{}",
)  # fmt: skip


def read_words(path: Path | None) -> list[str]:
    """The words of a text file; without one, the system's dictionary or a built-in handful."""
    if path is None:
        return read_words(SYSTEM_WORDS) if SYSTEM_WORDS.is_file() else BUILT_IN_WORDS
    try:
        tokens = path.read_text(encoding="utf-8").split()
    except OSError as error:
        raise InputError(path, error.strerror or "cannot be read") from error
    except UnicodeDecodeError as error:
        raise InputError(path, "is not UTF-8 text") from error
    words = [token for token in tokens if token.isalpha() and REPERTOIRE.issuperset(token)]
    if not (words := [word for word in words if max(word) < "\u0250"]):
        raise InputError(path, "holds no words in Latin letters")
    return words


def price(rng: Random) -> str:
    value = rng.random() * 10 ** rng.choice((1, 1, 2, 2, 3, 4))
    return rng.choice(("", "", "", "", "$", "$", "€", "£", "-")) + f"{value:,.2f}"


def measure(rng: Random) -> str:
    value = rng.random() * 10 ** rng.randint(0, 3)
    return f"{value:.{rng.randint(1, 3)}f}" + rng.choice(("", "", "", "", "", "*", "%"))


def figure_or_letter(rng: Random) -> str:
    """A score, a count or a grade."""
    return rng.choice(rng.choices((string.digits, string.ascii_uppercase, "xX-"), (7, 2, 1))[0])


def brief(rng: Random) -> str:
    """What stands alone in a cell or a margin: a small number, a letter or an abbreviation."""
    letters = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(1, 3)))
    small, form = rng.randint(0, rng.choice((9, 40))), rng.choice(("-{}-", "({})", "{}.", "{})"))
    return rng.choices(
        (str(small), letters.upper(), letters.title() + ".", form.format(small), f"({letters[0]})"),
        (6, 3, 2, 2, 1),
    )[0]


def number(rng: Random) -> str:
    """A count, price, date, time, percentage, telephone number or code."""
    n = rng.randint
    match n(0, 12):
        case 0 | 1:
            return price(rng)
        case 2:
            return rng.choice("/-.").join((f"{n(1, 28):02}", f"{n(1, 12):02}", str(n(1960, 2035))))
        case 3:
            return f"{n(0, 23)}:{n(0, 59):02}"
        case 4:
            return f"{rng.uniform(0, 100):.{n(0, 1)}f}%"
        case 5:
            area = rng.choice(("", "", "{}-", "1-{}-", "({})")).format(n(200, 999))
            return f"{area}{n(100, 999)}-{n(1000, 9999)}"
        case 6:
            return "".join(rng.choices(string.ascii_uppercase + string.digits * 4, k=n(2, 12)))
        case 7:
            return rng.choice(("({})", "#{}", "{}.", "[{}]", "{}x", "No.{}")).format(n(1, 99))
    return str(n(0, 10 ** n(1, 4)))


class Corpus:
    """Endless tokens. Latin ones are real words; the other scripts get plausible strings."""

    def __init__(self, words: Sequence[str]) -> None:
        # A dictionary is mostly long words and running text is not, so draw the length first.
        self._by_length = [[w for w in words if len(w) == n] or words for n in range(15)]
        self._lengths = (3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 6, 7, 7, 7, 8, 8, 9, 9, 10, 11, 12, 14)

    def word(self, rng: Random, script: str = "latin", short: float = 0.4) -> str:
        """One bare word, which with probability ``short`` is a very common one."""
        letters = ALPHABETS[script]
        if script == "latin":
            if rng.random() < short:
                return rng.choice(BUILT_IN_WORDS)
            return rng.choice(self._by_length[rng.choice(self._lengths)])
        if script == "cyrillic":
            pools = [letters[32:], _CYRILLIC_VOWELS] * 5
            return "".join(map(rng.choice, pools[: rng.randint(1, 10)]))
        if script == "devanagari":
            signs = [*_VOWEL_SIGNS, "", "", "", ""]
            return "".join(
                rng.choice(letters) + rng.choice(signs) for _ in range(rng.randint(2, 4))
            )
        return "".join(rng.choices(letters, k=rng.randint(2, 6)))

    def phrase(self, rng: Random, script: str, count: int, case: str = "title") -> list[str]:
        """A heading, label or sign of ``count`` tokens in "lower", "title" or "upper" case."""
        tokens = []
        for _ in range(count):
            luck = rng.random()
            if luck < 0.1 and script not in SHAPED:
                tokens.append(number(rng))
            elif luck < 0.135 and script == "latin":
                tokens.append(self.address(rng))
            elif luck < 0.17 and script == "latin":
                initial = rng.choice(string.ascii_uppercase) + rng.choice(("", "."))
                tokens.append(rng.choice((initial, rng.choice(_SIGNS))) if count > 2 else initial)
            else:
                word = self.word(rng, script, 0.3)
                word = _accented(rng, word) if luck > 0.95 else word
                word += (
                    rng.choice(("!", ".", "'s", ",", "?")) if luck < 0.22 and word.isascii() else ""
                )
                tokens.append(_cased(word, case))
        return tokens

    def address(self, rng: Random) -> str:
        """A web address, or a name from a program."""
        words = [self.word(rng, short=0.2).lower() for _ in range(4)]
        return rng.choice(_ADDRESSES).format(*words, *map(str.title, words))

    def prose(self, rng: Random, script: str, upper: bool = False) -> Iterator[str]:
        """Running text with its capitals and punctuation."""
        accents = rng.choice((0, 0, 0, 0, 0.25))
        opening = True
        while True:
            word, luck = self.word(rng, script), rng.random()
            if script in ("chinese", "japanese"):
                for _ in range(rng.randint(0, 2)):
                    word += rng.choice(("", rng.choice(_CJK_STOPS))) + self.word(rng, script)
            elif script not in SHAPED:
                word = _accented(rng, word) if rng.random() < accents else word
                word = _cased(word, "upper" if upper else "title" if opening or luck > 0.93 else "")
                opening = luck < 0.07
                if luck < 0.15:
                    word += "." if opening else rng.choice(",,,,,,;:?")
                elif luck < 0.19:
                    word = number(rng)
                elif luck < 0.22:
                    word = rng.choice(("({})", '"{}"', "{}-{}", "{}/{}", "{}_{}", "{}.{}")).format(
                        word, self.word(rng)
                    )
                elif luck < 0.232:
                    word = rng.choice(_SIGNS)
                elif luck < 0.24 and script == "latin":
                    word = self.address(rng)
            yield word

    def code(self, rng: Random) -> list[str]:
        """One line of something like a program."""
        forms = (
            "{} = {}({}, {})", "def {}_{}({}):", "if {} > {n}:", "return {}.{}[{n}]", "import {}",
            "# {} {} {} {} {}", 'const {} = "{}";', "for {} in {}:", "$ {} --{} /{}/{}", "}}",
            "<{} {}={n}>", "{}: {n},", "{}.{}({n}) {{",
        )  # fmt: skip
        names = [self.word(rng).lower() for _ in range(5)]
        return rng.choice(forms).format(*names, n=rng.randint(0, 300)).split()


def _cased(word: str, case: str) -> str:
    return word.upper() if case == "upper" else word.capitalize() if case == "title" else word


def _accented(rng: Random, word: str) -> str:
    return "".join(rng.choice(_ACCENTS.get(c, c)) if rng.random() < 0.3 else c for c in word)
