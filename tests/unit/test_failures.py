import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.backends.failures import http_failure, stream_failure
from bot.core.masking import Masker
from bot.domain.accounts import without_account
from bot.domain.errors import ContextOverflow, RequestRefused


def failure(status, message, headers=None, **fields):
    return http_failure("p", status, json.dumps({"error": {"message": message} | fields}), headers or {})


@pytest.mark.parametrize(
    "body",
    [
        [{"error": {"message": "why"}}],
        {"message": {"detail": "why"}},
        {"error": "why"},
        {"error": "Bad Request", "message": "why"},
        {"detail": [{"loc": ["body", "top_k"], "msg": "why", "input": "the maximum context length of an image"}]},
        {"error": {"message": "Provider returned error", "metadata": {"raw": '{"error": {"message": "why"}}'}}},
        "<400> why",
    ],
)
def test_the_cause_is_found_in_any_shape_of_error_body(body):
    error = http_failure("p", 400, json.dumps(body), {})
    assert str(error).endswith(" why") and isinstance(error, RequestRefused) and not error.about_pictures


def test_a_proxys_page_is_not_quoted():
    assert str(http_failure("p", 502, "<!DOCTYPE html><h1>Oh</h1>", {})) == "p answered with an error (HTTP 502)."


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "prompt is too long: 213462 tokens > 200000 maximum"),
        (400, "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000"),
        (
            400,
            "maximum context length is 8192 tokens, you requested 9000 (8000 in the messages, 1000 in the completion)",
        ),
        (400, "<400> InvalidParameter: Range of input length should be [1, 2000]"),
        (400, "Your request exceeded model token limit: 2000"),
        (400, "Prompt exceeds max length"),
        (400, "prompt token count of 9 exceeds the limit of 8"),
        (413, ""),
        (429, "Request too large for gpt on tokens per min (TPM): Limit 30000, Requested 45000."),
        (500, "the request exceeds the available context size"),
    ],
)
def test_overflows(status, message):
    error = failure(status, message)
    assert isinstance(error, ContextOverflow) and "too long" in str(error)


@pytest.mark.parametrize(
    ("message", "shortening_helps"),
    [
        ("maximum context length is 32768 tokens. However, you requested 32768 output tokens", False),
        (
            "maximum context length is 8,192 tokens, but you requested 8,200 (8 of text input, 8,192 in the output)",
            False,
        ),
        ("maximum context length is 32768 tokens: 3000 in the messages, 30000 in the completion", True),
        ("'max_tokens' is too large: 4096. This model's maximum context length is 4096 tokens", False),
        ("max_tokens: 99999 > 64000, which is the maximum allowed number of output tokens", False),
        ("`max_tokens` must be less than or equal to `8192`, which is less than the `context_window`", False),
        ("maximum context length of 8192 tokens: 108 tokens from the input and 8192 tokens for the completion", False),
        ("Range of max_tokens should be [1, 8192]", False),
    ],
)
def test_too_much_room_for_output_is_put_down_to_the_setting(message, shortening_helps):
    error = failure(400, message)
    assert "agent's `max_tokens`" in str(error) and "too long" not in str(error)
    assert isinstance(error, ContextOverflow) == shortening_helps


@pytest.mark.parametrize(
    "error",
    [
        failure(429, "You exceeded your current quota", code="insufficient_quota"),
        failure(400, "Your credit balance is too low"),
        failure(402, "This request requires more credits, or fewer max_tokens"),
        stream_failure({"type": "error", "error": {"type": "insufficient_quota", "message": "No."}}),
    ],
    ids=str,
)
def test_an_empty_account_is_neither_busy_nor_tried_again(error):
    assert "run out of credit" in str(error) and not error.transient


def test_a_limit_that_may_be_either_is_given_in_the_providers_words():
    error = failure(429, "You exceeded your current quota. Please retry in 20s.")
    assert error.transient and "busy" not in str(error) and "retry in 20s" in str(error)
    assert "is busy" in str(failure(429, "Too many tokens, please wait."))


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ("gemma does not support tools", "tools = []"),
        ("No endpoints found that support tool use.", "tools = []"),
        ("`tool calling` is not supported with this model", "tools = []"),
        ("tools param requires --jinja flag", "tools = []"),
        ("Unrecognized request argument supplied: tools", "tools = []"),
        ("Function tools with reasoning_effort are not supported", "openai-responses"),
        ("tools.0.web_search.max_use: Extra inputs are not permitted", None),
        ("Unsupported parameter: 'tools[2].strict' is not supported", None),
        ("Tool 'web_search' is not supported with this model.", None),
        ("Unsupported parameter: 'parallel_tool_calls' is not supported", None),
        ("This model does not support tool_choice", None),
    ],
)
def test_only_a_model_without_tools_is_called_one(message, advice):
    text = str(failure(400, message))
    assert message in text
    assert advice in text if advice else "does not accept tools" not in text


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "3"}, 3),
        ({"retry-after": "3", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "3", "retry-after-ms": "soon"}, 3),
        ({"retry-after": "nan"}, None),
    ],
)
def test_how_long_to_wait(headers, seconds):
    assert failure(529, "", headers).retry_after == seconds


@pytest.mark.parametrize("padding", range(290, 335, 7))
def test_a_long_message_is_never_cut_inside_a_secret(padding):
    secret = "a-secret-of-some-length-0123456789"
    assert "a-se" not in Masker([secret]).mask(str(failure(400, "x " * (padding // 2) + secret + " more" * 20)))


UUID = "0b7e41c2-93fa-4d6e-8a15-c2d7e90f3b64"


@pytest.mark.parametrize(
    ("template", "private"),
    [
        ("Rate limit reached for gpt-4o in organization {} on tokens per min: Limit 30000", "org-Zr5Kp2Wd9Yh3Tf7Bq1Ln"),
        ("Rate limit reached in organization {} on requests", "acme-labs"),
        ("Project `{}` does not have access to model `o3`", "proj_AbCdEfGhIjKlMnOp"),
        ("Incorrect API key provided: {}. See https://platform.openai.com/account/api-keys.", "sk-proj-****abcd"),
        ("Incorrect API key provided: {}.", "hunter"),
        ("The model ft:gpt-4o-mini:{}:support does not exist", "acme"),
        ("Please include the request ID {} in your message.", "req_5f2a9c7e1b3d4860"),
        ("This would exceed the rate limit for your organization ({}) of 80,000 input tokens", UUID),
        ("Workspace {} is archived", "wrkspc_01Hq7Vz"),
        ("Quota exceeded for consumer 'project_number:{}'.", "481516234200"),
        ("The API has not been used in project {} before", "481516234200"),
        ("Enable it at https://console.developers.google.com/apis/overview{} then retry", "?project=4815162342"),
        ("Model `projects/{}/locations/global/models/gemini-2.5-pro` was not found", "acme-prod"),
        ("Consumer 'api_key:{}' has been suspended.", "AIzaSyShort"),
        ("The billing account {} is closed", "01A2B3-C4D5E6-F7A8B9"),
        ("Limit for model `llama-3.3-70b-versatile` in organization `{}` service tier `on_demand`", "org_01hx9k2m"),
        ("Manage it using https://openrouter.ai/workspaces/{0}/keys/{0}", "acme"),
        ("To increase, visit https://openrouter.ai/settings/limits/{} and adjust it", "9f" * 32),
        ('{{"user_id": "{}"}} was refused', "someone"),
        ("Your team {0} has no licence. Buy one on https://console.x.ai/team/{0}.", UUID),
        ("The key {} is blocked", "xa***Qz"),
        ("Authentication Fails, Your api key: {} is invalid", "****66aa"),
        ("The key {} has expired", "...a1B2"),
        ("The key ending in {} has expired", "wxyz"),
        ("Your account {0}<{0}> request reached organization max RPM: 3", "ak-f7q2m9x4k1"),
        ("The principal `{}` lacks the required data action", "ann@acme.example"),
        ("No access for {}", "org-acme"),
        ("<{}> is suspended", "ak-qwertzuiopasdfghjk"),
        ("Ask {} for access", "ann.b+ai@mail.acme.example"),
        ("https://{}.openai.azure.com/openai/deployments/gpt-4o is closed", "acme-east"),
        ("/subscriptions/{0}/resourceGroups/{0}/providers/Microsoft.CognitiveServices/accounts/{0}", "acme"),
        ("The resource '{}' is blocked", "Acme East"),
        ("User: {} is not authorized", "arn:aws:sts::123456789012:assumed-role/bot/ann"),
        ("No access to {}/claude-sonnet-4-5", "arn:aws:bedrock:us-east-1:123456789012:inference-profile"),
    ],
)
def test_a_quote_loses_the_owners_account_and_nothing_else(template, private):
    message = template.format(private)
    for error in (failure(401, message), failure(429, message), stream_failure({"message": message})):
        assert str(error).endswith(template.format("…"))
    assert without_account(template.format("…")) == template.format("…")


@pytest.mark.parametrize(
    "message",
    [
        "meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8, claude-3-5-sonnet-20241022 and qwen3:30b-a3b are busy",
        "Your organization of 2,000,000 tokens: Limit 15000000000, Used 14999999000. Try again in 1m26.4s...",
        "Rate limit for this organization: 30000 tokens, quota GenerateContentInputTokensPerModelPerMinute-FreeTier",
        "Roles must alternate between 'user' and 'assistant'. Unknown key 'top_k' in messages.0.content",
        "Invalid API key. See https://console.groq.com/settings/billing or https://portal.azure.com",
    ],
)
def test_models_numbers_and_advice_stay_readable(message):
    assert without_account(message) == message


@given(st.lists(st.sampled_from(["user", "key", "id", "a1", " ", ":", "'", "(", ".", "/", "@", "*", "-"])), st.data())
def test_an_id_is_gone_whatever_stands_around_it(bits, data):
    bits.insert(data.draw(st.integers(0, len(bits))), f" {UUID} ")
    assert UUID[:8] not in without_account("".join(bits))
