"""Parses the calculator's tokens into steps in postfix order: operands first, then the operator that acts on them."""

from dataclasses import dataclass
from fractions import Fraction

from bot.domain.errors import ToolError
from bot.tools.calculator.functions import CONSTANTS, FUNCTIONS
from bot.tools.calculator.numerals import needs_decimal_comma, value_of
from bot.tools.calculator.tokens import END, Kind, Token

_DIVISIONS = ("/", "//", "mod")


@dataclass(frozen=True)
class Apply:
    """Tells the evaluator to apply an operator, a function or a constant to the latest `count` values."""

    name: str
    count: int


@dataclass(frozen=True)
class Caveat:
    """Carries a note for the result, which says how the parser read an ambiguous notation."""

    text: str


Step = Fraction | Apply | Caveat


def parse(tokens: list[Token]) -> list[Step]:
    try:
        return _Parser(tokens).expression()
    except RecursionError:
        raise ToolError("the expression is nested too deeply. Work it out in parts.") from None


class _Parser:
    """Parses one expression by recursive descent. The methods go from the loosest binding to the tightest."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._position = 0
        self._steps: list[Step] = []

    def expression(self) -> list[Step]:
        self._sum()
        if self._peek() is not END:
            raise self._unexpected("an operator")
        return self._steps

    def _sum(self) -> None:
        self._product()
        while sign := self._take("+", "-"):
            self._product()
            self._steps.append(Apply(sign, 2))

    def _product(self) -> None:
        self._signed()
        previous = ""
        while operator := self._product_operator(previous):
            self._signed()
            self._steps.append(Apply(operator, 2))
            previous = operator

    def _product_operator(self, previous: str) -> str:
        if self._take("%"):
            if self._peek().after_space and not self._peek(-1).after_space:
                self._steps.append(Caveat("% between two numbers is the remainder; for a share, write `% of`"))
            return "mod"
        if operator := self._take("*", *_DIVISIONS):
            return operator
        follows_bracket = self._peek(-1).text == ")"
        if not _starts_operand(self._peek()) or (self._peek().kind is Kind.NUMERAL and not follows_bracket):
            return ""
        if self._is_at_repeating_digits():
            raise ToolError("digits in brackets after a decimal are ambiguous. Write a fraction, or `*` for a product.")
        if previous in _DIVISIONS:
            raise ToolError("a product with no sign after a division is ambiguous. Write a/(b*c) or (a/b)*c.")
        return "*"

    def _is_at_repeating_digits(self) -> bool:
        """Tell whether the next tokens may be the end of a repeating decimal, such as 0.1(6), and not a factor."""
        number, opener, digits, closer = (self._peek(offset) for offset in range(-1, 3))
        if number.kind is not Kind.NUMERAL or (opener.text, closer.text) != ("(", ")") or opener.after_space:
            return False
        return digits.text.isdigit() and ("." in number.text or needs_decimal_comma(number.text))

    def _signed(self) -> None:
        is_negative = False
        while sign := self._take("+", "-"):
            is_negative ^= sign == "-"
        self._power()
        if is_negative:
            self._steps.append(Apply("negate", 1))

    def _power(self) -> None:
        self._operand()
        self._suffixes()
        if self._peek(-1).text == "%" and self._take("of"):
            self._signed()
            self._steps.append(Apply("of", 2))
        elif self._take("^"):
            self._signed()
            self._steps.append(Apply("^", 2))

    def _suffixes(self) -> None:
        while True:
            token = self._peek()
            if token.kind is Kind.SUPERSCRIPT:
                if self._peek(1).kind is Kind.SUPERSCRIPT or self._peek(1).text == "^":
                    raise ToolError("a power of a superscript is ambiguous. Write (a^b)^c or a^(b^c).")
                self._steps += [Fraction(token.text), Apply("^", 2)]
            elif token.text == "!":
                if self._peek(1).text == "!":
                    raise ToolError("`!!` is ambiguous. Write (n!)!, or the double factorial as a product.")
                self._steps.append(Apply("factorial", 1))
            elif token.text == "°" or (token.text == "%" and self._is_percent_sign()):
                self._steps.append(Apply(token.text, 1))
            else:
                return
            self._position += 1

    def _is_percent_sign(self) -> bool:
        """Tell whether the next token, a `%`, means percent rather than the remainder."""
        percent, sign, operand = (self._peek(offset) for offset in range(3))
        if sign.text not in ("+", "-"):
            return not _starts_operand(sign)
        if self._peek(3).text == "%":  # 50%-20%
            return True
        if percent.after_space and sign.after_space and not operand.after_space:  # 10 % -3
            return False
        if not percent.after_space and sign.after_space and operand.after_space:  # 10% - 3
            return True
        if self._peek(-1).kind is not Kind.NUMERAL:  # (7+3)%-3
            return False
        is_in_longer_term = self._peek(-2).text in ("*", "+", "-") and _ends_operand(self._peek(-3))  # 80*15%-3
        if sign.text == "+" or is_in_longer_term:
            return True
        raise ToolError("`%` before a minus is ambiguous. Write `a mod -b` for a remainder, or `(a%) - b`.")

    def _operand(self) -> None:
        token = self._peek()
        if token.kind is Kind.NUMERAL:
            self._position += 1
            self._steps.append(value_of(token.text))
        elif token.kind is Kind.NAME or token.text == "mod":
            self._position += 1
            self._named(token.text)
        elif self._take("√"):
            self._operand()
            self._steps.append(Apply("sqrt", 1))
        elif self._take("("):
            self._sum()
            self._expect(")")
        else:
            raise self._unexpected("a number")

    def _named(self, name: str) -> None:
        if name in CONSTANTS:
            self._steps.append(Apply(name, 0))
        elif name not in FUNCTIONS:
            raise ToolError(f"`{name}` is unknown. The calculator has: {', '.join([*CONSTANTS, *FUNCTIONS])}.")
        elif self._take("("):
            count = self._arguments(")")
            self._steps.append(Apply(name, count))
        else:
            raise ToolError(f"`{name}` needs brackets right after it, as in {name}(x) or {name}(x)^2.")

    def _arguments(self, closer: str) -> int:
        """Parse a call's arguments, and return how many there are. A list counts as its items."""
        count = 0
        while self._peek().text != closer:
            if self._take("["):
                count += self._arguments("]")
            else:
                self._sum()
                count += 1
            if not self._take(",", ";"):
                break
        self._expect(closer)
        return count

    def _peek(self, offset: int = 0) -> Token:
        position = self._position + offset
        return self._tokens[position] if 0 <= position < len(self._tokens) else END

    def _take(self, *symbols: str) -> str:
        """Consume the next token and return its text if it is one of `symbols`. Otherwise return an empty string."""
        text = self._peek().text
        if text not in symbols:
            return ""
        self._position += 1
        return text

    def _expect(self, symbol: str) -> None:
        if not self._take(symbol):
            raise self._unexpected(f"an operator or `{symbol}`")

    def _unexpected(self, wanted: str) -> ToolError:
        place = "at the end" if self._peek() is END else f"before `{self._peek().text}`"
        return ToolError(f"that is not an arithmetic expression: {wanted} is missing {place}.")


def _starts_operand(token: Token) -> bool:
    return token.kind in (Kind.NUMERAL, Kind.NAME) or token.text in ("(", "√")


def _ends_operand(token: Token) -> bool:
    return token.kind in (Kind.NUMERAL, Kind.NAME, Kind.SUPERSCRIPT) or token.text in (")", "%", "!", "°")
