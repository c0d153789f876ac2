import os
import re
from pathlib import Path

import pytest

from bot.config.env_file import bare, environment
from bot.config.load import load_config
from bot.config.names import LIMITS, NAMES, closest_variable
from bot.config.settings import Settings
from bot.config.summary import limits_in_force
from bot.domain.errors import SetupError

REFERENCE = Path(__file__).parents[2] / "docs/configuration.md"
NEAR_MISSES = {
    "ALLOWED_GUILDS": """ALLOWED_GUILD ALOWED_GUILDS ALLOWED_GUILD_IDS ALLOWED_SERVERS ALLOWED-GUILDS allowedGuilds
        THREADWISE_ALLOWED_GUILDS ALLOWED_GU\u200bILDS \ufeffALLOWED_GUILDS \u0410LLOWED_GUILDS GUILD_WHITELIST
        DISCORD_ALLOWED_SERVER_IDS ALLOW_GIULDS $env:ALLOWED_GUILDS""",
    "MAX_MEMBER_TOKENS": "MAX_MEMBER_TOKEN MAX_TOKENS_PER_USER MEMBER_TOKEN_LIMIT MEMBER_TOKENS MAX_MEMBER_TOKENS_DAY",
    "MAX_SERVER_TOKENS": "MAX_GUILD_TOKENS MAX_SEVER_TOKENS",
    "TURNS_PER_MINUTE": "TURNS_PER_MIN MAX_TURNS_PER_MINUTE TURNS_PER_HOUR",
    "RETENTION_DAYS": "RETENTION RETENSION_DAYS DATA_RETENTION_DAYS",
    "TOOLS": "TOOL TOOSL ENABLED_TOOLS",
    "TOOL_TIMEOUT": "TOOLS_TIMEOUT TOOL_TIMEOUT_SECONDS",
    "CATCH_UP_MINUTES": "CATCHUP_MINUTES",
}
OTHER_PROGRAMS = """ALLOWED_HOSTS ALLOWED_ORIGINS ALLOWED_USERS ALLOWED_IDS ALLOWED_FIELDS ALLOWED_CHANNELS ALLOW_SMS
    MAX_TOKENS MAX_OUTPUT_TOKENS MAX_TURNS SERVER_TOKEN SERVER_ENABLED GUILD_ID POOL_TIMEOUT MCP_TOOL_TIMEOUT TIMEOUT
    BACKUP_RETENTION_DAYS LOG_RETENTION_DAYS REQUESTS_PER_MINUTE TOOLS_DIR BUILD_TOOLS POOLS VERSION REVISION
    OPENAI_ORG_ID AZURE_OPENAI_API_KEY POSTGRES_PASSWORD PORT LOG_FILE DISCORD_CLIENT_ID ALLOWED_SERVER_IPS _"""


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})


def load(text):
    Path(".env").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config()


def refusal(text):
    with pytest.raises(SetupError) as caught:
        load(text)
    return str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffexport ALLOWED_GUILDS = ' 7, 8 ' # ours\r\n",
        "LOG_LEVEL=info\rallowed_guilds=7,8\r",
        '"ALLOWED_GUILDS=7,8" \r\n',
        "ALLOWED_GUILDS=7,8\nALLOWED_GUILDS=\nallowed_guilds=''\nALLOWED_GUILDS",
        "ALLOWED_GUILDS=8,7\nAllowed_Guilds='7, 8,'",
        "HOME_GUILD=7\nHOME_GUILD=\nALLOWED_GUILDS=${home_guild},${OTHER:-8}",
        "GUILD_ALLOWLIST=7,8\nALLOWED_GUILDS=${GUILD_ALLOWLIST}",
        'PEM="one\n# TOOLS=none\ntwo=="\nALLOWED_GUILDS=7,8\nURL=http://localhost/?TOOLS=a',
    ],
)
def test_a_limit_is_understood_however_it_is_saved(text):
    config = load(text)
    assert config.settings.allowed_guilds == (7, 8)
    assert config.warnings == ()
    assert "7" in environment()["ALLOWED_GUILDS"]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("DISCORD_TOKEN: hush", 3, "NAME=value"),
        ('DISCORD_TOKEN="hush', 3, "NAME=value"),
        ("DISCORD_TOKEN=\r\n\r\n  hush.hush", 5, "NAME=value"),
        ("MAX_MEMBER_TOKENS=\n5000", 4, "NAME=value"),
        ("MAX_MEMBER_TOKENS5000", 3, "close to MAX_MEMBER_TOKENS"),
        ("TOOLS=\nnone", 4, "no name"),
        ("RETENTION_DAYS=7\nretention_days=70", 4, "another value on line 3"),
        ("RETENTION_DAYS=hush\nRETENTION_DAYS=7", 4, "another value on line 3"),
        ("TOOLS=none\nTOOLS=python", 4, "another value on line 3"),
        ("ALLOWED_GUILDS=${MINE}", 3, "not set"),
        ("ALLOWED_GUILDS=${MINE}, ${YOURS}", 3, "only separators"),
        ('A="hush\nexport retention_days=7\nB=hush"', 3, "swallows RETENTION_DAYS on line 4"),
        ("DISCORD_TOKEN=hushRETENTION_DAYS=7", 3, "a line of its own"),
    ],
)
def test_a_slip_is_named_by_its_line_and_never_quoted(text, line, words):
    message = refusal(f"# mine\n\n{text}\n")
    assert message.startswith(f".env, line {line}: ")
    assert words in message
    assert "hush" not in message


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_line_in_another_encoding_is_named(encoding):
    assert refusal(b"A=1\r\n" + "NOTE=café\r\n".encode(encoding)).startswith(".env, line 2: This is not UTF-8")


def test_two_spellings_of_one_value_agree_and_other_variables_take_their_last():
    config = load(
        "ALLOW_DMS=yes\nALLOW_DMS=True\nTOOL_TIMEOUT=5\nTOOL_TIMEOUT=5.0\nTOOLS=python,calculator\n"
        "TOOLS=calculator, python\nLOG_LEVEL=error\nlog_level=debug"
    )
    assert (config.settings.allow_dms, config.settings.tool_timeout, config.settings.log_level) == (True, 5, "debug")


def test_the_environment_wins_unless_it_is_empty():
    os.environ |= {"retention_days": "3", "ALLOWED_GUILDS": " ", "MAX_MEMBER_TOKENS": "9"}
    settings = load("RETENTION_DAYS=30\nALLOWED_GUILDS=7\nMAX_MEMBER_TOKENS=${NOTHING}").settings
    assert (settings.retention_days, settings.allowed_guilds, settings.max_member_tokens) == (3, (7,), 9)


def test_a_limit_with_two_values_in_the_environment_stops_the_start():
    os.environ |= {"RETENTION_DAYS": "7", "retention_days": "70"}
    assert "RETENTION_DAYS has another value as retention_days" in refusal("")


def test_a_reference_finds_the_environment_in_any_case_and_an_empty_one_cancels_nothing():
    os.environ |= {"mine": "7", "YOURS": "8"}
    settings = load("ALLOWED_GUILDS=${MINE},${yours}\nRETENTION_DAYS=3\nRETENTION_DAYS=${NOTHING}").settings
    assert (settings.allowed_guilds, settings.retention_days) == ((7, 8), 3)


def test_the_limits_in_force_are_one_line_without_the_key():
    line = limits_in_force(load("ALLOWED_GUILDS=7,8\nDATABASE_KEY=hush\nMAX_SERVER_TOKENS=0\nMAX_MONTHLY_DOLLARS=2.5"))
    shown = dict(pair.split("=") for pair in line.split("; "))
    assert tuple(shown) == LIMITS and "hush" not in line and "\n" not in line
    assert (shown["ALLOWED_GUILDS"], shown["DATABASE_KEY"], shown["RETENTION_DAYS"]) == ("7,8", "set", "unset")
    assert (shown["MAX_SERVER_TOKENS"], shown["MAX_MONTHLY_DOLLARS"], shown["TOOL_TIMEOUT"]) == ("0", "2.5", "30")


def test_separators_in_the_environment_do_not_lift_the_files_limit():
    os.environ["ALLOWED_GUILDS"] = ","
    assert "only separators" in refusal("ALLOWED_GUILDS=7")


@pytest.mark.parametrize(
    ("name", "limit"), [(name, limit) for limit, names in NEAR_MISSES.items() for name in names.split()]
)
def test_a_near_miss_of_an_unset_limit_stops_the_start(name, limit):
    assert re.match(rf"\.env, line 2: [ -~]+ is close to {limit},", refusal(f"{limit}=\n{name}=7"))


def test_other_near_misses_get_a_warning():
    os.environ |= {"ALLOWED_GUILDS": "7", "DB_KEY": "7"}
    assert load("ALLOWED_GUILD=8\nLOG_LEVLE=debug\nANTROPIC_API_KEY=hush").warnings == (
        ".env, line 1: ALLOWED_GUILD is not a setting. Did you mean ALLOWED_GUILDS?",
        ".env, line 2: LOG_LEVLE is not a setting. Did you mean LOG_LEVEL?",
        ".env, line 3: ANTROPIC_API_KEY is not a setting. Did you mean ANTHROPIC_API_KEY?",
        "In the environment: DB_KEY is close to DATABASE_KEY, which is unset. Did you mean that?",
    )


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("MAX_MEMBER_TOKEN", "100", "close to MAX_MEMBER_TOKENS"),
        ("allowed_servers", "7", "close to ALLOWED_GUILDS"),
        ("DISCORD_TOKEN", "hushRETENTION_DAYS=7", "RETENTION_DAYS is inside the value of DISCORD_TOKEN"),
        ("MAX_MEMBER_TOKENS5000", "hush", "close to MAX_MEMBER_TOKENS"),
        ("ALLOWED_GUILDS", "${MINE}", "ALLOWED_GUILDS"),
        ("ALLOWED_GUILDS", "${MINE}, ${YOURS}", "ALLOWED_GUILDS"),
        ("A", "hush\nexport retention_days=7\nB=hush", "swallows RETENTION_DAYS"),
    ],
)
def test_a_slip_stops_the_start_when_docker_passes_the_file_as_the_environment(name, value, words):
    os.environ[name] = value
    message = refusal("")
    assert words in message and "hush" not in message


@pytest.mark.parametrize(
    ("text", "on_every_model", "on_paid_models"),
    [("", None, 5_000_000), ("MAX_MEMBER_TOKENS=None", None, None), ("MAX_MEMBER_TOKENS=900", 900, None)],
)
def test_members_have_a_ceiling_until_the_owner_sets_or_lifts_it(text, on_every_model, on_paid_models):
    limits = load(text).settings.limits
    assert (limits.member_tokens, limits.paid_member_tokens) == (on_every_model, on_paid_models)


def test_only_a_star_by_itself_opens_the_bot_to_all():
    assert not load("").settings.limits.serves_all_guilds
    assert load("ALLOWED_GUILDS='*'").settings.limits.serves_all_guilds
    assert "ALLOWED_GUILDS" in refusal("ALLOWED_GUILDS=7,*")


def test_context_tokens_reach_the_agents_from_the_environment():
    assert load("ANTHROPIC_API_KEY=k\nCONTEXT_TOKENS=9000").agents["anthropic"].context_tokens == 9000
    assert "CONTEXT_TOKENS must be a whole number" in refusal("CONTEXT_TOKENS=8k")


@pytest.mark.parametrize("name", OTHER_PROGRAMS.split())
def test_another_programs_variable_is_left_alone(name):
    assert load(f"{name}=1\n{name}=2").warnings == ()


def test_names_that_the_config_file_uses_are_found_in_any_case_and_are_no_near_misses():
    Path("threadwise.toml").write_text(
        '[providers.p]\nkind = "openai"\napi_key_env = "OPENAI_API_KEY_2"\n[agents.a]\nprovider = "p"\nmodel = "m"\n'
        '[mcp.m]\ncommand = "m"\nargs = ["${allowed_servers}"]\n'
    )
    config = load("openai_api_key_2=second\nALLOWED_SERVERS=north")
    assert (config.agents["a"].provider.api_key, config.mcp["m"].args, config.warnings) == ("second", ("north",), ())


def test_a_providers_variables_are_found_in_any_case():
    assert load("anthropic_api_key=k\nAnthropic_Model=small").agents["anthropic"].model == "small"


def test_a_folder_named_env_is_no_file():
    Path(".env").mkdir()
    assert load_config().settings == Settings.of({})


def test_no_name_is_taken_for_another():
    assert tuple(map(closest_variable, NAMES)) == NAMES


def test_the_reference_lists_exactly_the_limits():
    sentence = REFERENCE.read_text(encoding="utf-8").partition("The limits are")[2].partition(".")[0]
    assert tuple(re.findall(r"`(\w+)`", sentence)) == LIMITS
    assert set(LIMITS) <= set(NAMES)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("End with 'Cheers'", "End with 'Cheers'"),
        ("\"End with 'Cheers'\"", "End with 'Cheers'"),
        ('"Yes" is better than "Sure"', '"Yes" is better than "Sure"'),
        (' "sk-1" ', "sk-1"),
        ("sk-1'", "sk-1"),
    ],
)
def test_quotations_in_a_sentence_stay_and_quotes_around_a_value_go(written, meant):
    assert bare(written) == meant
