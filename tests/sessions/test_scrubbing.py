"""Which text is taken for a secret. Every secret here is made up, and put together so that no scanner reports it."""

import random
import string
from pathlib import Path

import pytest

from skillopt.core.scrubbing import Scrubber
from skillopt.core.secret_patterns import is_secret_file

WORD = "swordfish"
ODD = "hunter2-x"


def scrubber(**environment):
    return Scrubber(environment, Path("/home/dana/shop"), Path("/home/dana"))


@pytest.mark.parametrize(
    "secret",
    [
        "sk-" + "ant-api03-" + "planted" * 4,
        "ghp" + "_" + "a" * 36,
        "AKIA" + "A" * 16,
        "xoxb" + "-1111111111-aaaaaaaa",
        "eyJ" + "hbGciOiJub25lIn0.aaaa.bbbb",
        "-----BEGIN RSA " + "PRIVATE KEY-----\nplain\nwords\n-----END RSA PRIVATE KEY-----",
        "0123456789abcdef" * 2,
        "q8Zr2LmX0vTn7KpW4sYb9HcD",
    ],
)
def test_a_secret_with_a_shape_of_its_own_goes_wherever_it_stands(secret):
    assert scrubber()(f"try {secret} now") == "try [redacted] now"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("export DB_PASSWORD={}", WORD),
        ("DB_PASS={}", "blue.whale"),
        ("PGPASSWORD={} psql", "p@ss(word)!x"),
        ("PGPASSWORD={} psql", "blue.whale"),
        ("db:\n  password: {}\n", WORD),
        ("passphrase: {}\n", "correct horse battery staple"),
        ("password: |\n  {}\n", WORD),
        ('{{"apiKey": "{}", "retries": 3}}', WORD),
        ('{{\\"client_secret\\":\\"{}\\"}}', WORD),
        ("password = '{}'", "two words"),
        ('token = login(password="{}")', WORD),
        ("- name: DB_PASSWORD\n  value: {}", WORD),
        ("<password>{}</password>", WORD),
        ("postgres://app:{}@db/shop", "p@ssw0rd"),
        ("https://x.test/?access_token={}", ODD),
        ("Authorization: Basic {}", "YTpiYw=="),
        ('curl -H "X-Api-Key: {}"', WORD),
        ("send Bearer {}", ODD),
        ("Cookie: sid={}", ODD),
        ("curl -u app:{} x.test", WORD),
        ("mysql -u app -p{} shop", WORD),
        ("deploy --password {} now", WORD),
        ("my password is {}.", WORD),
        ("The password for the staging box is `{}`", WORD),
        ("İİ the API key is {}", ODD),
        ("log in with password {}", ODD),
    ],
)
def test_a_named_secret_goes_there_and_wherever_else_it_stands(template, secret):
    scrub, text = scrubber(), template.format(secret)
    assert scrub(text) == template.format("[redacted]")
    scrub.learn(text)
    assert scrub(f"then ({secret}) failed") == "then ([redacted]) failed"


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens: 4096\ntoken_count = 123456789",
        "token = get_token()\npassword = self.password\napi_key = os.environ['API_KEY']",
        "def login(password: str, token: str | None = None):",
        "DB_PASSWORD=${DB_PASSWORD}\nAPI_KEY=<your key>",
        "The password is required, and the token is expired. The key is consistency.",
        "id = Column(primary_key=True)\nsorted(rows, key=len)\nif token == other:",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "request 123e4567-e89b-12d3-a456-426614174000 at 2026-01-02T10:11:12",
        "src/components/UserProfileSettingsPage2.tsx getOrCreateUserByEmailAddress",
        "https://x.test:8080/home/about/ task-management-application",
    ],
)
def test_code_and_prose_stay(text):
    assert scrubber()(text) == text


def test_a_search_that_runs_over_an_env_file_shows_none_of_its_values():
    found = "app/.env.local:3:DOOR={}\n.env:export SALT={}\nmain.py:9:DOOR=read()"
    assert scrubber()(found.format(WORD, "two words")) == found.format("[redacted]", "[redacted]")


def test_nearly_all_random_keys_are_found():
    generator, scrub = random.Random(0), scrubber()
    keys = ["".join(generator.choices(string.ascii_letters + string.digits, k=32)) for _ in range(1000)]
    assert sum(scrub(key) == "[redacted]" for key in keys) >= 980


def test_the_values_of_secret_variables_go_in_any_encoding():
    scrub = scrubber(SHOP_TOKEN='plain "words"', DATABASE_URL=f"mysql://a:{WORD}@db", GIT_AUTHOR_NAME="Long Name")
    text = f'plain "words", plain \\"words\\", plain%20%22words%22, {WORD}, Long Name'
    assert scrub(text) == "[redacted], " * 4 + "Long Name"


def test_the_users_paths_go():
    text = "/home/dana/shop/a.py /home/dana/shop /home/dana/shop2/b /home/danae -home-dana-shop /Users/lee/x"
    assert scrubber()(text) == "a.py . ~/shop2/b /home/danae -home-shop ~/x"


def test_files_that_hold_secrets_are_told_by_name():
    secret = [".env", "app/.env.local", "prod.env", "tls/server.key", "id_ed25519", ".aws/config", "client_secret.json"]
    assert [path for path in [*secret, "keys.py", "secrets.py", "environment.md"] if is_secret_file(path)] == secret
