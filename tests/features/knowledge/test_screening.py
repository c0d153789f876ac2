"""These tests cover which files and web pages stay out of the knowledge, and which only look as if they should."""

import json

import pytest

from bot.features.knowledge.sources.screening import why_withheld_by_content, why_withheld_by_name
from bot.parsing.worker import pages

PEM = "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXktdjEAAAAA\n" * 5 + "-----END OPENSSH PRIVATE KEY-----\n"
VARIABLES = "".join(f"OPTION_{number}=on\n" for number in range(30))
NAMES = """credentials.json aws_credentials prod.env Prod.ENV app.env.local env.production example.env threadwise.toml
threadwise.toml.bak id_ed25519 server.pem tls.key client_secret_12.apps.json service-account.json kubeconfig
threadwise.db threadwise.db-wal threadwise.db.before-15.bak config.yaml appsettings.Production.json wp-config.php
docker-compose.yml terraform.tfstate secrets.yaml passwords.xlsx"""


@pytest.mark.parametrize("name", NAMES.split())
def test_a_name_of_keys_or_settings_is_enough(name):
    assert why_withheld_by_name(name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("deploy", PEM),
        ("notes.md", f"# Server\n\n{PEM}"),
        ("notes.txt", f"The key for the old server:\n{PEM}"),
        ("studio-4f2a.json", json.dumps({"type": "service_account", "private_key": PEM})),
        ("shop.json", json.dumps({"about": "the shop of the studio", "db": {"password": "swordfish"}}, indent=2)),
        ("cluster.yaml", "apiVersion: v1\nkind: Config\nclusters: []\n"),
        ("notes.md", "# Bot\nDISCORD_TOKEN=abc123def456\nALLOW_DMS=true\n"),
        ("notes.txt", VARIABLES),
        ("notes.txt", VARIABLES.encode("utf-16")),
        ("old.txt", '# These are for the bot\n[agents.helper]\nmodel = "small"\ninstructions = "Be kind to them all"'),
        ("where.txt", "postgresql://bot:heron9@db/bot\r\n"),
        ("server.xml", "<server>\n<password>heron-9</password>\n</server>"),
        ("export.csv", "name,url,username,password\nshop,shop.example,ann,heron"),
        ("passwords.txt", "ann heron\nbob quince"),
        ("bot.txt", "f3a9c1d27be04a6f8c55\n"),
        ("monday", b"SQLite format 3\0 and then its pages"),
        ("monday.sql", "--\n-- PostgreSQL database dump\n--\nCOPY messages FROM stdin;\nit is what a member said"),
    ],
)
def test_a_file_that_plainly_holds_keys_or_settings_is_withheld_under_any_name(name, content):
    assert why_withheld_by_content(name, content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("secrets.md", f"# Secrets\n\nA key looks like this:\n\n```\n{PEM}```"),
        ("configuration.md", f"# Settings\n\nSet these:\n\n```\n{VARIABLES}DB_PASSWORD=hunter22\n```"),
        ("configuration.md", f"# Settings\n\n```\n{VARIABLES}API_KEY=your-key-123\n```"),
        ("settings.rst", "设置\n====\n\n请把下面的内容写进配置文件::\n\n   DB_PASSWORD=hunter22"),
        ("threadwise.toml.md", "It lists the agents."),
        ("credentials.html", "<html><body><p>Put this in the file:</p><pre>\npassword=hunter22\n</pre></body></html>"),
        ("passwords.txt", "To reset a password, open your profile.\nThen follow the link in the mail."),
        ("config.example.toml", '[database]\npassword = "change-me"\nport = 5432'),
        ("openapi.yaml", "openapi: 3.1.0\nexample:\n  password: hunter22\n"),
        ("cones.txt", "cone6 = 1222\ncone10 = 1285"),
        ("glazes.json", json.dumps([{"key": "celadon-2", "token": "green", "max_tokens": 100000}])),
        ("en.json", json.dumps({"password": "Password", "forgot_password": "Forgot it?"})),
        ("design-tokens.json", '{"red": "#ff0000"}'),
        ("prices.csv", "clay,price\nstoneware,12"),
        ("empty.md", ""),
    ],
)
def test_documentation_stays_whatever_it_is_about(name, content):
    assert not why_withheld_by_name(name) and not why_withheld_by_content(name, content.encode())


FIELDS = '<label>Name</label><input name="user"><input type="Password"><button>Go</button>'
FORM = f'<form method="post" action="/session">{FIELDS}</form>'
PROSE = "<p>The controller keeps a record of each firing, so that you can repeat it.</p>"


@pytest.mark.parametrize(
    ("body", "is_login"),
    [
        (FORM, True),
        (f"<header>{FORM}</header>", True),
        (f"<h1>Studio</h1>{FIELDS}", True),
        (f"<main><h1>Bienvenue</h1>{PROSE}{FORM}</main><footer>{PROSE * 50}</footer>", True),
        (f"<h1>Sign in to Studio</h1>{FORM}{PROSE * 10}", True),
        (f'<div class="modal"><h1>Log in</h1>{FORM}</div>', True),
        ('<h1>Sign in</h1><form><input type="email"></form>', True),
        (f"<header>{FORM}</header><h1>Kiln</h1><p>Cone 6.</p>", False),
        (f"<div>{FORM}</div><h1>Kiln</h1><p>Cone 6.</p>", False),
        (f"<main><h1>Kiln</h1><p>Cone 6.</p></main><div>{FORM}</div>", False),
        (f'<form method="post"><div id="header">{FIELDS}</div><h1>Kiln</h1>{PROSE}</form>', False),
        (f"<h1>Password fields</h1>{PROSE * 5}{FORM}", False),
        (f"<h1>Password fields</h1><p>Here is an example.</p>{FORM}", False),
        (f"<h1>Sign in</h1>{PROSE * 2}{FORM}<pre>&lt;form&gt;</pre>", False),
        (f"<h1>Sign in</h1>{PROSE}", False),
        ('<h1>Forms</h1><code>&lt;input type="password"&gt;</code>', False),
    ],
)
def test_a_login_page_is_told_from_a_page_that_has_a_login_form(body, is_login):
    page = f"<html><body>{body}</body></html>".encode()
    assert pages.answer(page, "html", "page", "https://example.org/")["is_login"] is is_login
