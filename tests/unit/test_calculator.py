import math
import operator
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.errors import ToolError
from bot.tools.calculator import calculator, limits
from bot.tools.calculator.functions import FUNCTIONS

AS_WRITTEN = {
    "12 * 34 + 56": "464",
    "2^10": "1024",
    "0.1 + 0.2": "0.3",
    "1,234,567 × 2": "2469134",
    "3 x 4 ÷ 8 =": "1.5",
    "2 x -3": "-6",
    "5!": "120",
    "2(3+4)": "14",
    "0.5(3+5) + 2(3) + 1.5(0.2)": "10.3",
    "-2^2": "-4",
    "2^3^2": "512",
    "√16 + 3²": "13",
    "log10(1000) + ln(e)": "4",
    "round(2pi, 2)": "6.28",
    "math.sqrt(2)**2": "2",
    "1e3 + 007": "1007",
    "9" * 1900 + " % 10": "9",
    "+".join("1" * 990): "990",
    "2**100": "1267650600228229401496703205376",
    "mean([1, 2], 6)": "3",
    "comb(52,5) + perm(5,2) + gcd(12,18) + lcm(4,6)": "2598998",
    "hypot(3, 4) + cbrt(-27)": "2",
    "3×10¹²": "3000000000000",
    "2⁻²": "0.25",
    "0xFF + 0b101 + 0o17": "275",
    "max(1,0x1e)": "30",
}
SEPARATORS = {
    "0,375 * 8": "3",
    "1234,567": "1234.567",
    "2.500,75 + 0,25": "2501",
    "1,234 + 0.5": "1234.5",
    "2 000\u202f000 / 4": "500000",
    "1'000.5 + 1_000": "2000.5",
    "12,34,567": "1234567",
    "$5,000 / 4": "1250",
    "sqrt(2,25)": "1.5",
    "max(1,200)": "200",
    "sum(100,200,300)": "600",
    "sum(1,5; 2,5)": "4",
    "round(10/3,2)": "3.33",
    "max(1, 2) * 1,000": "2000",
    "1,250 * 2": "2500 (a comma before three digits is read as a thousands separator)",
}
PERCENTAGES_AND_REMAINDERS = {
    "15% of 80": "12",
    "80 * 15%": "12",
    "80*15%-3": "9",
    "200 - 15%": "170",
    "100 + 10% + 10%": "121",
    "50%+20%": "0.7",
    "1 - 20% - 10%": "0.7",
    "1000 * (1 + 10%)^2": "1210",
    "100 / 10% of 50": "20",
    "10% - 3": "-2.9",
    "10 % 3": "1",
    "10 mod 3": "1",
    "-6 mod 3": "0",
    "7 % -4": "-1 (a remainder takes the sign of the divisor)",
    "mod(-7, 3)": "2 (a remainder takes the sign of the divisor)",
    "-7 // 2": "-4 (// rounds down, not towards zero)",
    "15% 80": "15 (% between two numbers is the remainder; for a share, write `% of`)",
}
ANGLES = {
    "sin(30°)": "0.5",
    "180° - 45°": "135°",
    "(5 - 2) * 180° / 5": "108°",
    "90° / 360°": "0.25",
    "370° mod 360": "10°",
    "max(10°, 20°)": "20°",
    "cos(2 * (10 + 20)°)": "0.5",
    "radians(180°)": "3.14159265358979",
    "90° - degrees(atan(1))": "45°",
    "90° - asin(0.5)": "60° (a number without ° is read as radians)",
    "sin(30)": "-0.988031624092862 (the angle is read as radians; for degrees, write °)",
}
PRECISION = {
    "cos(270°)": "0",
    "sqrt(3)^2 - 3": "0",
    "floor(1.15 * 100)": "115",
    "ceil(log(125, 5))": "3",
    "floor(log10(10^300))": "300",
    "sqrt(10^400) / 10^200": "1",
    "round(1.005, 2)": "1.01",
    "round(-2.5)": "-3",
    "round(1250, -2)": "1300",
    "10^-500": "1e-500",
    "1.1^20": "6.72749994932560009201",
    "2/3": "0.666666666666667",
    "sqrt(2)": "1.414213562373095",
    "1 - 1e-20/3": "0.999999999999999999997",
    "10^20 / 3": "3.33333333333333e+19 (rounded)",
    "1.0001^100000": "22015.4560485522",
    "exp(-1000)": "5.07595889754946e-435",
    "exp(1e-200) - 1": "1.00000000000000e-200 (rounded)",
    "tanh(1000)": "1.00000000000000 (rounded)",
    "log(100)": "4.60517018598809 (log is the natural logarithm; for base ten, write log10)",
}
RESULTS = AS_WRITTEN | SEPARATORS | PERCENTAGES_AND_REMAINDERS | ANGLES | PRECISION
REFUSALS = {
    "ambiguous": [
        *("8/2(2+2)", "1/2pi", "5!!", "2³⁺¹", "10%-3", "2*5% + 3%", "180° - 45", "sin(30° * pi/180)"),
        *("min(2,500, 7)", "log(1,000)", "round(2,5)", "sum(100 200)", "1.000 * 0,5", "0,5 * max(1,5)"),
    ],
    "separators": ["1,2,3", "1.5.2", "0.123 456"],
    "too large": ["9**9**9**9", "99999!", "1e999999999", "comb(10^9, 10^8)", "sinh(1e9)", "10^4000 * 10"],
    "too close to zero": ["1e-999999999", "0.5^(10^200)"],
    "reliably": ["1 - tanh(1000)", "floor(tanh(1000))", "1 + exp(-9000) - 1", "sin(2^3000 + 1)", "(1+1e-700)^1e700"],
    "division by zero": ["1/0", "5 mod 0", "0^-1", "1/cos(90°)"],
    "no value": ["tan(270°)", "tan(pi/2)"],
    "not real": ["sqrt(-1)", "(-8)^0.5"],
    "only": ["ln(0)", "asin(2)", "atanh(1)", "2.5!"],
    "arguments": ["pow(2)", "sqrt(1, 2)"],
    "unknown": ["2x - 3", "2x+3", "foo(1)"],
    "arithmetic": ["'a'*9", "__import__('os')", "(1).real", "", "1 1/2", "5€500", "(1", "sum((1,2))"],
    "too deeply": ["(" * 1999],
    "longer than": ["1" * 2001],
}
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "mod": operator.mod}
DECIMALS = st.decimals(-1000, 1000, places=3)


def number_in(result):
    return Fraction(result.split()[0])


@pytest.mark.parametrize("expression", RESULTS, ids=lambda expression: expression[:30])
def test_arithmetic_is_read_as_it_is_written(expression):
    assert calculator(expression) == RESULTS[expression]


@pytest.mark.parametrize(
    ("expression", "reason"),
    [(expression, reason) for reason, expressions in REFUSALS.items() for expression in expressions],
    ids=lambda text: text[:30],
)
def test_the_rest_is_refused_with_its_reason(expression, reason):
    with pytest.raises(ToolError, match=reason):
        calculator(expression)


@pytest.mark.parametrize(
    "expression",
    [
        *("5k", "2 million", "5 km + 3", "1h30", "1:30 + 2", "30°15'", "5‰", "10 percent of 5", "XIV", "2math.5"),
        *("2 1/2", "2½", "0.333...", "0.(3)", "0.1(6)", "0,1(6)", "1 + 3.(142857)"),
        *("3 << 2", "5 & 3", "~5", "5 xor 3", "2 < 3", "1+1=2", "5 ± 2", "2^^3", "!5", "|-3|", "⌊2.5⌋", "∛27"),
        *(r"\frac{1}{2}", r"2\times3", "log_2(8)", "sin^-1(0.5)", "5C2", "10 choose 2", "2+3i", "sum(1..5)"),
    ],
)
def test_unknown_notation_gets_an_error_and_never_a_number(expression):
    with pytest.raises(ToolError, match="is unknown|not arithmetic|not an arithmetic|ambiguous|needs brackets"):
        calculator(expression)


def test_a_calculation_stops_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", -1)
    with pytest.raises(ToolError, match="too long"):
        calculator("1 + 1")


@given(DECIMALS, st.lists(st.tuples(st.sampled_from(list(OPERATORS)), DECIMALS.filter(bool)), max_size=6))
def test_rational_arithmetic_is_exact_or_rightly_rounded(first, steps):
    expression = str(first)
    expected = Fraction(first)
    for sign, number in steps:
        expression = f"({expression}) {sign} {number}"
        expected = OPERATORS[sign](expected, Fraction(number))
    ends = 10**200 % expected.denominator == 0
    tolerance = 0 if ends else abs(expected) / 10**14
    assert abs(number_in(calculator(expression)) - expected) <= tolerance


@given(st.integers(1000, 10**15), st.integers(0, 99), st.sampled_from([",.", ".,", " ,", " .", "'."]))
def test_every_notation_gives_the_same_number(whole, cents, marks):
    written = f"{whole:,}.{cents:02}".translate(str.maketrans(",.", marks))
    assert Fraction(calculator(written)) == whole + Fraction(cents, 100)


@given(DECIMALS, st.integers(-2, 3))
def test_halves_are_rounded_away_from_zero(number, places):
    expected = number.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)
    assert Decimal(calculator(f"round({number}, {places})")) == expected


@settings(max_examples=30)
@given(st.integers(1, 720))
def test_identities_hold_exactly(number):
    assert calculator(f"sin({number}°)² + cos({number}°)²") == "1"
    assert calculator(f"floor(exp(ln({number})))") == str(number)


@pytest.mark.slow
@given(
    st.sampled_from(["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "atanh", "exp"]),
    st.decimals("-0.99", "0.99", places=2),
)
def test_functions_agree_with_the_standard_library(name, number):
    assert float(calculator(f"{name}({number})")) == pytest.approx(getattr(math, name)(number), rel=1e-13)


PIECES = [*"0199.+-*/^!%(),; e[]°²⁻√x_'", "pi", " of ", " mod ", "0x", "000", *(f"{name}(" for name in FUNCTIONS)]


@pytest.mark.slow
@settings(max_examples=300)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_a_number_or_a_reason(expression):
    try:
        Fraction(calculator(expression).split()[0].rstrip("°"))
    except ToolError as error:
        assert str(error).endswith(".")
