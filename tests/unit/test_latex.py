import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.parsing.latex import with_readable_maths
from bot.parsing.latex.formulas import in_unicode


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        (r"x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}", "x = (−b ± √(b² − 4ac))/(2a)"),
        (r"\dfrac{1}{2} + \frac12", "1/2 + 1/2"),
        (r"\frac{1}{2}x", "(1/2)x"),
        (r"a \div \frac{b}{c}", "a ÷ (b/c)"),
        (r"\frac{\frac{a}{b}}{c}", "(a/b)/c"),
        (r"\left(\frac{a}{b}\right)^2", "(a/b)²"),
        (r"\frac{a}{b}^2", "(a/b)²"),
        (r"\frac{(a+b)(c+d)}{2}", "((a+b)(c+d))/2"),
        (r"2\frac{1}{2}", "2 1/2"),
        (r"\sqrt{2}x + 2\sqrt{3}", "(√2)x + 2√3"),
        (r"x\sqrt[n]{y} + \sqrt[3]{8}", "x(ⁿ√y) + ∛8"),
        (r"e^{i\pi} + 2^{n+1} + x^{2^n}", "e^(iπ) + 2ⁿ⁺¹ + x^(2ⁿ)"),
        (r"6.02 \times 10^{-23}\,\text{mol}^{-1}", "6.02 × 10⁻²³ mol⁻¹"),
        (r"\sum_{i=1}^{n} x_i", "∑ᵢ₌₁ⁿ xᵢ"),
        (r"\lim_{x \to 0} \frac{\sin x}{x}", "lim_(x → 0) ((sin x)/x)"),
        (r"2\sin\theta\cos^2\theta + \log_2 8", "2 sin θ cos²θ + log₂ 8"),
        (r"90^\circ, 5\%, \$3, f'(x)", "90°, 5%, $3, f′(x)"),
        (r"x \not\in \mathbb{R}, a \neq \vec{b}", "x ∉ ℝ, a ≠ b⃗"),
        (r"0.\overline{3}", "0.3̅"),
        (r"\binom{n}{k}", "C(n, k)"),
        (r"x = \boxed{a+b}", "x = a+b"),
        (r"1 - \boxed{a+b}", "1 − (a+b)"),
        (r"\begin{aligned} a &= b \\[2pt] &= c \end{aligned}", "a = b\n= c"),
    ],
)
def test_a_formula_gets_the_brackets_that_keep_its_meaning(source, shown):
    assert in_unicode(source) == shown


@pytest.mark.parametrize(
    "source",
    [
        r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}",
        r"\unknown{x}",
        r"\frac{1}",
        r"x^10",
        r"{x^2}^3",
        r"\overline{AB}",
        r"\cancel{x} + 1",
        r"3 - 2\frac{1}{2}",
        r"{a \over b}",
    ],
)
def test_what_a_line_cannot_say_for_sure_stays_as_its_source(source):
    assert with_readable_maths(rf"So \({source}\).") == f"So `{source}`."


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (r"Seed $\rightarrow$ sprout", "Seed → sprout"),
        (r"the $n$th, $x^2$ and $ \alpha $", "the nth, x² and α"),
        (r"For $5, get $x + 1$ or \(y\).", "For $5, get x + 1 or y."),
        ("$$\n\\frac{a}{b} \\leq 1\n$$\n\\[ E = mc^2 \\]", "a/b ≤ 1\nE = mc²"),
        (r"面积是$\pi r^2$。", "面积是π r²。"),
        (r"$a*b*c_{y}$ and $||v||$", r"a\*b\*c\_(y) and \|\|v\|\|"),
        ("$$\\begin{cases}\n1\n\\end{cases}$$", "\n```latex\n\\begin{cases}\n1\n\\end{cases}\n```\n"),
    ],
)
def test_formulas_are_found_in_prose(written, shown):
    assert with_readable_maths(written) == shown


@pytest.mark.parametrize(
    "text",
    [
        "It costs $5 to $10, $5-$10, US$3 or 4$, and $5 (or 6$).",
        "$5 + $6 = $11, and $ 5 or $ 6",
        "Rated $$ or $$$, and $$ and $$.",
        r"Set $HOME/$USER and ${A}_${B}, in C:\temp\new, for \$5 or \$6",
        "Type `$\\alpha$`.\n```tex\n\\(x^2\\)\n```\n~~~\n$x^2$\n~~~",
        r"See \[1\], \[citation needed\] \(and below\), ¯\_(ツ)_/¯",
        "https://example.org/?$a=1&$b=2$",
        "价格是$5，另一个是6$。",
    ],
)
def test_prices_and_code_stay_as_they_are(text):
    assert with_readable_maths(text) == text


def test_half_a_formula_waits_while_it_is_written_but_is_not_lost():
    assert with_readable_maths(r"So \(\frac{a}{", final=False) == "So "
    assert with_readable_maths("It is $5 and", final=False) == "It is $5 and"
    assert with_readable_maths(r"So \(\frac{a}{") == r"So \(\frac{a}{"


PIECES = [*"{}^_[]$ &1x\n", r"\frac", r"\sqrt", r"\text", r"\left", r"\boxed", r"\\", r"\(", r"\)", r"\not", r"\sin"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_no_formula_loses_a_number_or_a_variable(source):
    shown = with_readable_maths(rf"\({source}\)")
    if "\\\\[" not in source:  # a row's height
        assert sum(map(shown.count, "1¹₁")) == source.count("1")
